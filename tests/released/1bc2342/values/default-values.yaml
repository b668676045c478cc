image:
  registry: ''
  repository: throttlescope
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []
agent:
  interval: 5
  samplerBudget: 15m
  sampleUnthrottled: false
  targetDelay: 0.05
  targetLatency: ''
  podLabels: []
  omitMetrics: []
webConfig:
  existingSecret: ''
  key: web-config.yml
  tls: true
resources:
  requests:
    cpu: 30m
    memory: 80Mi
  limits:
    memory: 192Mi
prometheus:
  podMonitor:
    enabled: false
    namespace: ''
    additionalLabels: {}
    interval: 30s
    scrapeTimeout: ''
    sampleLimit: 0
    scheme: ''
    tlsConfig: {}
    basicAuth: {}
    authorization: {}
    honorLabels: true
    relabelings: []
    metricRelabelings: []
  monitor:
    enabled: false
    namespace: ''
    additionalLabels: {}
    interval: 30s
    scrapeTimeout: ''
    sampleLimit: 0
    scheme: ''
    tlsConfig: {}
    basicAuth: {}
    authorization: {}
    bearerTokenFile: ''
    honorLabels: true
    relabelings: []
    metricRelabelings: []
clusterLabel: cluster
prometheusRule:
  enabled: false
  namespace: ''
  additionalLabels: {}
  additionalRuleLabels: {}
  additionalRuleAnnotations: {}
  runbookUrl: ''
  windowMinutes: 5
  jobSelector: job=~".*throttlescope.*"
  includeJobs: false
  includeInitContainers: false
  alerts:
    ContainerCPUStalled:
      enabled: true
      severity: warning
      for: 15m
      selector: ''
      stallRatio: 0.1
      quietStallRatio: 0.02
      delayRatio: 0.5
    ContainerCPUStarved:
      enabled: true
      severity: warning
      for: 15m
      selector: ''
      waitRatio: 0.2
    NodeCPUReservedButIdle:
      enabled: true
      severity: info
      for: 30m
      selector: ''
      reservedRatio: 0.9
      busyRatio: 0.3
    ThrottlescopeDown:
      enabled: true
      severity: warning
      for: 10m
    ThrottlescopeOutOfSync:
      enabled: true
      severity: warning
      for: 15m
    ThrottlescopeSeesNoPods:
      enabled: true
      severity: warning
      for: 10m
    ThrottlescopeLabelsRenamed:
      enabled: true
      severity: warning
      for: 10m
    ThrottlescopeClustersMerged:
      enabled: true
      severity: warning
      for: 10m
dashboards:
  enabled: false
  namespace: ''
  labels:
    grafana_dashboard: '1'
  annotations: {}
networkPolicy:
  enabled: false
  ingress: []
  egress:
  - ports:
    - port: 443
      protocol: TCP
    - port: 6443
      protocol: TCP
    - port: 8443
      protocol: TCP
    - port: 53
      protocol: UDP
    - port: 53
      protocol: TCP
securityContextConstraints:
  enabled: false
service:
  enabled: true
  type: ClusterIP
  port: 9737
  portName: metrics
  agentPortBehindProxy: 0
  labels: {}
  annotations: {}
rbac:
  create: true
userRoles:
  create: false
  subjects: []
  namespaces: []
  agents: true
  prometheus:
    namespace: ''
    pods: []
serviceAccount:
  create: true
  name: ''
  annotations: {}
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop:
    - ALL
priorityClassName: ''
nodeSelector:
  kubernetes.io/os: linux
tolerations:
- operator: Exists
affinity: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
revisionHistoryLimit: 10
startupProbe:
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 60
livenessProbe:
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  periodSeconds: 10
  timeoutSeconds: 10
  failureThreshold: 3
nameOverride: ''
fullnameOverride: ''
namespaceOverride: ''
commonLabels: {}
podLabels: {}
podAnnotations: {}
daemonsetAnnotations: {}
releaseLabel: false
extraArgs: []
env: {}
sidecars: []
extraVolumes: []
extraVolumeMounts: []
