{{- if .Values.rbac.create -}}
{{- $name := include "throttlescope.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels: {{- include "throttlescope.labels" (list . nil) | nindent 4 }}
rules:
  # Names, requests and limits. Each agent asks only for its node's pods, which RBAC cannot express.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Allocatable CPU.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "throttlescope.labels" (list . nil) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "throttlescope.serviceAccount" . | quote }}
    namespace: {{ include "throttlescope.namespace" . | quote }}
{{- end }}
