{{- if or .Values.service.enabled .Values.prometheus.monitor.enabled -}}
apiVersion: v1
kind: Service
metadata: {{- include "throttlescope.metadata" (list . .Values.service) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  {{- if eq .Values.service.type "ClusterIP" }}
  # Each agent knows one node, so there is nothing to balance, and kube-proxy is spared a rule for each.
  clusterIP: None
  {{- end }}
  selector: {{- include "throttlescope.selectorLabels" . | nindent 4 }}
  ports:
    - name: {{ quote .Values.service.portName }}
      port: {{ .Values.service.port }}
      targetPort: {{ quote .Values.service.portName }}
      protocol: TCP
{{- end }}
