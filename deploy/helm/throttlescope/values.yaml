# Where the node-exporter chart has a name for something, this chart uses it.

image:
  # No image is published: build and push your own (docs/install.md).
  registry: ""
  repository: throttlescope
  # Default: the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

agent:
  # Seconds between readings.
  interval: 5
  # CPU that sampling may spend; 0 turns it off, and recommendations with it.
  samplerBudget: 15m
  # Spend what is left of it on containers that their limit does not throttle, so that limits can also fall.
  # Each adds 20 series. The pod annotation throttlescope/sample: "on" or "off" overrides this.
  sampleUnthrottled: false
  # The delay ratio that a recommended limit has to stay under.
  targetDelay: 0.05
  # In its place: the added p99 latency to stay under, such as 50ms.
  targetLatency: ""
  # Pod labels to export and to put on alerts, such as [team]. Pick ones that a rollout does not change.
  podLabels: []
  # Metrics to leave out, by name.
  omitMetrics: []

# TLS and passwords (docs/security.md). The Secret is mounted as a folder, and changes need no restart.
webConfig:
  # A Secret with the file below, and with the certificates that it names. Mount others with extraVolumes.
  existingSecret: ""
  # The file's key in that Secret.
  key: web-config.yml
  # Whether the file turns TLS on. The probes and the monitors follow this.
  tls: true

# The requests cover 250 containers while sampling (docs/cost.md). No CPU limit: a throttled agent would sample late.
resources:
  requests:
    cpu: 30m
    memory: 80Mi
  limits:
    # Leaves room for a second process, such as `kubectl exec POD -- throttlescope explain`.
    memory: 192Mi

prometheus:
  # Turn on one of the two. kube-prometheus-stack selects only those labelled `release: <its release name>`.
  podMonitor:
    enabled: false
    namespace: ""
    additionalLabels: {}
    interval: 30s
    scrapeTimeout: ""
    sampleLimit: 0
    # Default: https with webConfig's TLS, and otherwise http.
    scheme: ""
    # As in prometheus-operator. Their Secrets must be in the monitor's namespace.
    tlsConfig: {}
    basicAuth: {}
    authorization: {}
    # Without it, Prometheus renames the workloads' labels to exported_*.
    honorLabels: true
    # These follow the chart's own, which set `job` and `instance` and drop the agent pod's names.
    relabelings: []
    metricRelabelings: []
  # A ServiceMonitor.
  monitor:
    enabled: false
    namespace: ""
    additionalLabels: {}
    interval: 30s
    scrapeTimeout: ""
    sampleLimit: 0
    scheme: ""
    tlsConfig: {}
    basicAuth: {}
    authorization: {}
    # For kube-rbac-proxy: Prometheus's own token, in Prometheus's pod.
    bearerTokenFile: ""
    honorLabels: true
    relabelings: []
    metricRelabelings: []

# The label that names a cluster in your Prometheus, for the rules and the dashboards. One cluster needs none.
clusterLabel: cluster

# Alerts (docs/alerts.md), and the recording rules that the cluster dashboard reads.
prometheusRule:
  enabled: false
  namespace: ""
  # Labels of the PrometheusRule object.
  additionalLabels: {}
  # Labels and annotations of every alert.
  additionalRuleLabels: {}
  additionalRuleAnnotations: {}
  # The URL of your copy of docs/alerts.md. With it, each alert links to its own section.
  runbookUrl: ""
  # Rates are taken over this window. It should hold four scrapes or more.
  windowMinutes: 5
  # PromQL matchers that find the agent's targets in `up`.
  jobSelector: job=~".*throttlescope.*"
  # Batch work is meant to use all that it is given.
  includeJobs: false
  includeInitContainers: false
  # A `selector` is PromQL matchers, such as namespace!~"ci-.*". It may name cluster and node; for the two
  # container alerts also namespace, workload, workload_kind, pod and container.
  alerts:
    ContainerCPUStalled:
      enabled: true
      severity: warning
      for: 15m
      selector: ""
      # Over stallRatio; or, for a quiet service, over both quietStallRatio and delayRatio.
      stallRatio: 0.1
      quietStallRatio: 0.02
      delayRatio: 0.5
    ContainerCPUStarved:
      enabled: true
      severity: warning
      for: 15m
      selector: ""
      # CPU pressure beyond what throttling explains.
      waitRatio: 0.2
    NodeCPUReservedButIdle:
      enabled: true
      severity: info
      for: 30m
      selector: ""
      # Both are shares of the node's allocatable CPU.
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

# One ConfigMap for each dashboard, for Grafana's sidecar to load.
dashboards:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Default: the agent's port, from anywhere.
  ingress: []
  # The API server on its usual ports, and DNS for clusters that give it a name.
  egress:
    - ports:
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}
        - {port: 8443, protocol: TCP}
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}

# For OpenShift, whose default constraints forbid the hostPath. Untried: no OpenShift cluster has run it.
securityContextConstraints:
  enabled: false

service:
  # A ServiceMonitor brings the Service with it.
  enabled: true
  type: ClusterIP
  # Also the port that the agent listens on.
  port: 9737
  portName: metrics
  # For a proxy among the sidecars: the agent then listens on this port of loopback, and the proxy on `port`.
  agentPortBehindProxy: 0
  labels: {}
  annotations: {}

rbac:
  create: true
# Roles for the people who use `kubectl throttlescope`. See docs/security.md.
userRoles:
  create: false
  # Who gets them, as in a RoleBinding. Without subjects, the roles are left for you to bind.
  subjects: []
  # Where they may read workloads. Empty means every namespace.
  namespaces: []
  # Lets them forward to the pods of the agents' namespace. An agent knows every pod on its node.
  agents: true
  # Lets them forward to Prometheus: to these pods, or without names to any pod of this namespace.
  prometheus:
    namespace: ""
    pods: []
serviceAccount:
  create: true
  name: ""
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
    drop: [ALL]

# A full node has no room for the agent unless this class lets it preempt.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
# Default: not on Fargate or a virtual kubelet, which have no host to read.
affinity: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
revisionHistoryLimit: 10

# Patient, because the agent matters most on a node that is short of CPU.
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

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}
podLabels: {}
podAnnotations: {}
daemonsetAnnotations: {}
# Labels everything `release: <this release's name>`, for a chart that holds kube-prometheus-stack too.
releaseLabel: false

extraArgs: []
env: {}
# More containers, as in a pod's spec. They default to the agent's image and containerSecurityContext.
sidecars: []
# As in a pod's spec. The mounts are the agent's.
extraVolumes: []
extraVolumeMounts: []
