{{/* Pieces that the rules share. They are the one source of deploy/prometheus/rules.yaml too. */}}

{{/* What identifies each thing. Target labels are left out: they can change when the agent is replaced. */}}
{{- define "throttlescope.by.pod" }}cluster, namespace, workload, workload_kind, node, pod{{ end }}
{{- define "throttlescope.by.container" }}{{ include "throttlescope.by.pod" . }}, container{{ end }}
{{- define "throttlescope.by.workload" }}cluster, namespace, workload, workload_kind, container{{ end }}

{{/* The exported pod labels as the agent names them, each after a comma. */}}
{{- define "throttlescope.by.podLabels" }}
{{- range .Values.agent.podLabels }}, label_{{ regexReplaceAll "[^a-zA-Z0-9_]" . "_" }}{{ end }}
{{- end }}

{{/*
An alert. Takes the root, its name and its expression. With `worst`, the series that holds one value for
each pod at fault, its annotations are written as seen from the worst of them.
*/}}
{{- define "throttlescope.alert" }}
{{- $rules := .root.Values.prometheusRule }}
{{- $alert := get $rules.alerts .name }}
{{- $texts := .root.Files.Get "files/annotations.yaml" | fromYaml }}
{{- $annotations := get $texts .name }}
{{- with .worst }}
{{- range $key, $text := omit $annotations "summary" }}
{{- $_ := set $annotations $key ($texts.forWorstPod | replace "SERIES" $.worst | replace "TEXT" $text) }}
{{- end }}
{{- end }}
{{- with $rules.runbookUrl }}{{ $_ := set $annotations "runbook_url" (printf "%s#%s" . (lower $.name)) }}{{ end }}
{{- if $alert.enabled }}
- alert: {{ .name }}
  expr: | {{- nindent 4 .expr }}
  for: {{ $alert.for }}
  labels: {{- merge (dict "severity" $alert.severity) $rules.additionalRuleLabels | toYaml | nindent 4 }}
  annotations: {{- merge dict $rules.additionalRuleAnnotations $annotations | toYaml | nindent 4 }}
{{- end }}
{{- end }}
