# Beside kube-prometheus-stack, installed as the release "monitoring".
agent:
  podLabels: [team]
prometheus:
  podMonitor:
    enabled: true
    additionalLabels: {release: monitoring}
prometheusRule:
  enabled: true
  additionalLabels: {release: monitoring}
dashboards:
  enabled: true
