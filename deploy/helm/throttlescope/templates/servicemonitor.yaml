{{- if .Values.prometheus.monitor.enabled }}
{{- include "throttlescope.monitor" (dict "root" . "kind" "ServiceMonitor" "endpoints" "endpoints" "values" .Values.prometheus.monitor) }}
{{- end }}
