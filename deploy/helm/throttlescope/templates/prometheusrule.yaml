{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "throttlescope.metadata" (list . .Values.prometheusRule) | nindent 2 }}
spec:
  groups:
    # One group, because each rule reads what those before it have just recorded.
    - name: throttlescope.containers
      rules:
        {{- include "throttlescope.rules.containers" . | nindent 8 }}
        {{- include "throttlescope.rules.workloads" . | nindent 8 }}
    {{- with include "throttlescope.rules.nodes" . | trim }}
    - name: throttlescope.nodes
      rules:
        {{- nindent 8 . }}
    {{- end }}
{{- end }}
