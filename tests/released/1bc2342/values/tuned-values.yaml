image: {registry: registry.example.com, repository: platform/throttlescope, tag: "1.2"}
imagePullSecrets: [{name: registry}]
fullnameOverride: cpu-agent
commonLabels: {owner: platform}
releaseLabel: true
podLabels: {tier: node}
podAnnotations: {prometheus.io/scrape: "true"}
daemonsetAnnotations: {owner: platform}
priorityClassName: system-node-critical
tolerations: [{operator: Exists, effect: NoSchedule}]
updateStrategy: {type: OnDelete}
rbac: {create: false}
serviceAccount: {create: false, name: existing}
service: {port: 9000, portName: http}
agent:
  interval: 10
  samplerBudget: 0
  targetDelay: 0.1
  podLabels: [team, app.kubernetes.io/name]
  omitMetrics: [throttlescope_container_threads]
networkPolicy: {enabled: true}
prometheusRule:
  enabled: true
  includeJobs: true
  includeInitContainers: true
  runbookUrl: https://wiki.example.com/throttlescope
  additionalRuleLabels: {source: throttlescope}
  alerts:
    ContainerCPUStalled: {stallRatio: 0.3, for: 30m, severity: critical, selector: 'namespace!~"ci-.*"'}
    NodeCPUReservedButIdle: {enabled: false}
