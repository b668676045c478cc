{{- range $name, $service := .Values.services }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: app
          image: lab/busybox:1
          # About 2m, so far under the smallest request that no noise moves the plan.
          command: [load, "1", "2", "1", even, "3600"]
          resources: {{- toYaml $service.resources | nindent 12 }}
{{- end }}
