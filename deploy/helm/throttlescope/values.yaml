# Where possible, the values have the same names as in the node-exporter chart.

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
  # Seconds between two readings of the cgroups' counters.
  interval: 5
  # The CPU that the agent may use for sampling. 0 turns off sampling, and with it the recommended limits.
  samplerBudget: 15m
  # If budget is left, also sample containers that are not throttled, so that their limits can fall. Each such
  # container adds 20 series. The pod annotation throttlescope/sample: "on" or "off" overrides this.
  sampleUnthrottled: false
  # Recommended limits keep the delay ratio under this. The delay ratio is the time that a container is stalled,
  # as a share of the time that it wants to run.
  targetDelay: 0.05
  # If set, recommended limits add less than this latency at p99, such as 50ms. It replaces targetDelay.
  targetLatency: ""
  # Pod labels to export and to put on alerts, such as [team]. Pick ones that a rollout does not change.
  podLabels: []
  # Metrics that the agent does not export, such as [container_threads].
  omitMetrics: []

# TLS and passwords (docs/security.md). The Secret is mounted as a folder, and changes need no restart.
webConfig:
  # A Secret that holds the web configuration file and the certificates that the file names.
  # Mount certificates from other Secrets with extraVolumes.
  existingSecret: ""
  # The file's key in that Secret.
  key: web-config.yml
  # Whether the file turns TLS on. The probes and the monitors follow this.
  tls: true

# The requests are enough for a node with 250 containers, with sampling on (docs/cost.md).
# There is no CPU limit, because a throttled agent would take its samples late.
resources:
  requests:
    cpu: 30m
    memory: 80Mi
  limits:
    # Leaves room for a second process, such as `kubectl exec POD -- throttlescope explain`.
    memory: 192Mi

prometheus:
  # Enable either podMonitor or monitor. kube-prometheus-stack selects only monitors with the label
  # `release: <its release name>`, so set that in additionalLabels.
  podMonitor:
    enabled: false
    namespace: ""
    additionalLabels: {}
    interval: 30s
    scrapeTimeout: ""
    sampleLimit: 0
    # Default: https with webConfig's TLS, and otherwise http.
    scheme: ""
    # These three are as in prometheus-operator. Their Secrets must be in the monitor's namespace.
    tlsConfig: {}
    basicAuth: {}
    authorization: {}
    # Keep this on, or Prometheus renames the workloads' labels to exported_*.
    honorLabels: true
    # These run after the chart's own relabelings, which set `job` and `instance` and drop the agent pod's names.
    relabelings: []
    metricRelabelings: []
  # A ServiceMonitor. Its values mean the same as those of podMonitor.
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
    # For kube-rbac-proxy: the path of the service account's token in Prometheus's pod.
    bearerTokenFile: ""
    honorLabels: true
    relabelings: []
    metricRelabelings: []

# The label that names a cluster in your Prometheus, for the rules and the dashboards.
# With only one cluster, the series do not need to have this label.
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
  # Whether Jobs and init containers raise alerts. By default they do not, because batch work is meant to use
  # all of its limit.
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
      # The alert fires if the share of time stalled is over stallRatio. For a quiet service, it also fires if that
      # share is over quietStallRatio and the delay ratio is over delayRatio.
      stallRatio: 0.1
      quietStallRatio: 0.02
      delayRatio: 0.5
    ContainerCPUStarved:
      enabled: true
      severity: warning
      for: 15m
      selector: ""
      # The alert fires if the share of time spent waiting for a free CPU is over this.
      waitRatio: 0.2
    NodeCPUReservedButIdle:
      enabled: true
      severity: info
      for: 30m
      selector: ""
      # The alert fires if pods reserve at least reservedRatio of the node's allocatable CPU, while less than
      # busyRatio of it is used.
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
  # Allows the API server's usual ports, and DNS for clusters in which the API server's address is a name.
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
  # With a ServiceMonitor, the Service is created even if this is false.
  enabled: true
  type: ClusterIP
  # The port of the Service. The agent listens on it too.
  port: 9737
  portName: metrics
  # Set this if one of the sidecars is a proxy. The agent then listens on this port of localhost, and the proxy
  # must listen on `port`.
  agentPortBehindProxy: 0
  labels: {}
  annotations: {}

rbac:
  create: true
# Roles for the people who use `kubectl throttlescope`. See docs/security.md.
userRoles:
  create: false
  # The users and groups that get the roles, as in a RoleBinding. Without subjects, the roles are left for you to bind.
  subjects: []
  # The namespaces in which they may read workloads. Empty means every namespace.
  namespaces: []
  # Lets them port-forward to the pods in the agents' namespace. Note that an agent shows every pod on its node.
  agents: true
  # Lets them port-forward to these Prometheus pods. If `pods` is empty, that is any pod in this namespace.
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

# On a full node, the agent starts only if its priority class lets it preempt other pods.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
# By default, the agent avoids Fargate and virtual kubelet nodes, which have no host cgroups to read.
affinity: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
revisionHistoryLimit: 10

# The probes allow long delays, because the agent matters most on a node that is short of CPU.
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
# Adds the label `release: <this release's name>` to every object. Use it if a parent chart also installs
# kube-prometheus-stack.
releaseLabel: false

extraArgs: []
env: {}
# More containers, as in a pod's spec. They default to the agent's image and containerSecurityContext.
sidecars: []
# More volumes, as in a pod's spec. extraVolumeMounts mounts them in the agent's container.
extraVolumes: []
extraVolumeMounts: []
