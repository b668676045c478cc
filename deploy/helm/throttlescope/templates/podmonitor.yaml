{{- if .Values.prometheus.podMonitor.enabled }}
{{- include "throttlescope.monitor" (dict "root" . "kind" "PodMonitor" "endpoints" "podMetricsEndpoints" "values" .Values.prometheus.podMonitor) }}
{{- end }}
