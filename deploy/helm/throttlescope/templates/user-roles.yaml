{{- if (.Values.userRoles).create -}}
{{- $roles := .Values.userRoles }}
{{- $name := printf "%s-user" (include "throttlescope.fullname" . | trunc 47 | trimSuffix "-") }}
{{- $bindings := list -}}
# What `kubectl throttlescope` reads: a workload's pods, and what could refuse or undo a change.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels: {{- include "throttlescope.labels" (list . nil) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods, services, limitranges, resourcequotas, replicationcontrollers, namespaces, nodes]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list]
{{- range $roles.namespaces | default (list "") }}
{{- $bindings = append $bindings (dict "kind" "ClusterRole" "name" $name "namespace" .) }}
{{- end }}

{{- $forwards := list }}
{{- if $roles.agents }}
{{- $forwards = append $forwards (dict "name" (print $name "-agents") "namespace" (include "throttlescope.namespace" .)) }}
{{- end }}
{{- with ($roles.prometheus).namespace }}
{{- $forwards = append $forwards (dict "name" (print $name "-prometheus") "namespace" . "pods" $roles.prometheus.pods) }}
{{- end }}
{{- range $forwards }}
{{- $bindings = append $bindings (dict "kind" "Role" "name" .name "namespace" .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "throttlescope.labels" (list $ nil) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [list]
  # A forward over WebSockets needs `get`, and from Kubernetes 1.35 also `create`.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
    {{- with .pods }}
    resourceNames: {{ toJson . }}
    {{- end }}
{{- end }}

{{- if $roles.subjects }}
{{- range $bindings }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty .namespace | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "throttlescope.labels" (list $ nil) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ quote .name }}
subjects: {{- toYaml $roles.subjects | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
