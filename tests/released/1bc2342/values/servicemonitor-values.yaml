service:
  enabled: false
prometheus:
  monitor:
    enabled: true
    interval: 15s
    scrapeTimeout: 10s
    sampleLimit: 1000000
    relabelings:
      - {action: replace, targetLabel: cluster, replacement: prod}
    metricRelabelings:
      - {action: drop, sourceLabels: [__name__], regex: process_.*}
networkPolicy:
  enabled: true
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
