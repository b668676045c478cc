# The alerts' texts. They are Prometheus's templates, kept here so that Helm leaves their braces alone.
# The chart fills in the words in capitals. The texts repeat the agent's advice, and decide nothing.

# THIS_ALERT: matchers for the facts that _rules-annotations.tpl records for this alert.
thisAlert: >-
  (printf "CLUSTER_LABEL=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q"
  $labels.CLUSTER_LABEL $labels.namespace $labels.workload $labels.workload_kind $labels.container)
# EXPLAIN: the command that gives the evidence and the fix.
explain: >-
  kubectl throttlescope explain {{ toLower $labels.workload_kind }}/{{ $labels.workload }}
  -n {{ $labels.namespace }}{{ with $labels.container }} -c {{ . }}{{ end }}

ContainerCPUStalled:
  summary: A CPU limit keeps holding a container back.
  description: |-
    {{ $worst := "" }}{{ $cause := "" }}{{ $state := "" }}{{ $limit := "" }}{{ $today := "" }}{{ $after := "" }}
    {{- range printf "alert:throttlescope_stall_ratio:facts{%s}" THIS_ALERT | query }}
      {{- if .Labels.pod }}{{ $worst = printf " %s of the time in its worst pod, %s on %s" (humanizePercentage .Value) .Labels.pod .Labels.node }}
      {{- else if .Labels.cause }}{{ $cause = .Labels.cause }}
      {{- else if .Labels.state }}{{ $state = .Labels.state }}
      {{- else if eq .Labels.at "today" }}{{ $today = printf "%.2g" .Value | humanizeDuration }}
      {{- else if eq .Labels.at "recommended" }}{{ $after = printf "%.2g" .Value | humanizeDuration }}
      {{- else if eq .Labels.fact "recommended_millicores" }}{{ $limit = printf "%.0fm" .Value }}
      {{- end }}
    {{- end }}
    {{- $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}{{ $whose := "the pod's" }}
    {{- with $labels.container }}, container {{ . }},{{ $whose = "its" }}{{ end }} is stalled by a CPU limit{{ $worst }}.
    {{- with $cause }} Cause: {{ . }}.{{ end }}
    {{- if eq $state "remove" }} No limit below its number of CPUs is enough: remove {{ $whose }} limit.
    {{- else if $limit }} Raise {{ $whose }} limit to {{ if eq $state "at_least" }}at least {{ end }}{{ $limit }}.
    {{- end }}
    {{- if $today }} Today's limit adds about {{ $today }} at p99
      {{- if and $limit $after }}; at {{ $limit }} it would add about {{ $after }}{{ end }}
      {{- "" }} (inferred from CPU demand, not measured on requests).
    {{- end }} For the evidence and the fix, run: EXPLAIN
  command: EXPLAIN
  pod: |-
    {{ range printf "alert:throttlescope_stall_ratio:facts{fact='worst_pod',%s}" THIS_ALERT | query }}{{ .Labels.pod }}{{ end }}
  node: |-
    {{ range printf "alert:throttlescope_stall_ratio:facts{fact='worst_pod',%s}" THIS_ALERT | query }}{{ .Labels.node }}{{ end }}
  cause: |-
    {{ range printf "alert:throttlescope_stall_ratio:facts{fact='cause',%s}" THIS_ALERT | query }}{{ .Labels.cause }}{{ end }}
  recommended_limit: |-
    {{ range printf "alert:throttlescope_stall_ratio:facts{fact='recommended_millicores',%s}" THIS_ALERT | query }}
    {{- printf "%.0fm" .Value }}{{ end }}

ContainerCPUStarved:
  summary: A container keeps waiting for a CPU, and no limit is to blame.
  description: >-
    {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}, container {{ $labels.container }},
    waits for a CPU{{ range printf "alert:throttlescope_wait_ratio:facts{%s}" THIS_ALERT | query }}
    {{ humanizePercentage .Value }} of the time in its worst pod, {{ .Labels.pod }} on {{ .Labels.node }}{{ end }}.
    Raise its request, or move it to a quieter node. For the evidence and the fix, run: EXPLAIN
  command: EXPLAIN
  pod: '{{ range printf "alert:throttlescope_wait_ratio:facts{%s}" THIS_ALERT | query }}{{ .Labels.pod }}{{ end }}'
  node: '{{ range printf "alert:throttlescope_wait_ratio:facts{%s}" THIS_ALERT | query }}{{ .Labels.node }}{{ end }}'

NodeCPUReservedButIdle:
  summary: Requests fill a node that is mostly idle.
  description: >-
    The CPU requests of its pods nearly fill node {{ $labels.node }}, but it uses only
    {{ $value | humanizePercentage }} of its allocatable CPU. Lower the requests that are too large.
  command: kubectl throttlescope recommend -A

ThrottlescopeDown:
  summary: CPU throttling is not being measured.
  description: >-
    {{ with $labels.instance }}Prometheus cannot scrape the agent on {{ . }}. Check its pod and its log.
    {{- else }}Prometheus has no throttlescope agent among its targets. Check the monitor's labels.{{ end }}
  command: kubectl get pods -A -o wide -l app.kubernetes.io/name=AGENT_NAME

ThrottlescopeOutOfSync:
  summary: An agent has lost its connection to the API server.
  description: >-
    The agent on {{ $labels.node }} cannot list or watch pods, so new containers there have no names and raise no alert.
    Its log gives the reason.
  command: &agentOfNode >-
    kubectl get pods -A -l app.kubernetes.io/name=AGENT_NAME --field-selector spec.nodeName={{ $labels.node }}

ThrottlescopeSeesNoPods:
  summary: An agent cannot see its node's cgroups.
  description: The API lists {{ $value }} running pods on {{ $labels.node }}, but the agent finds no pod's cgroup. Check the host mount.
  command: *agentOfNode

ThrottlescopeLabelsRenamed:
  summary: Prometheus renames throttlescope's labels to exported_*.
  description: In job {{ $labels.job }}, every workload appears under the agent's own names. Scrape it with honorLabels.

ThrottlescopeClustersMerged:
  summary: The rules and dashboards treat several clusters as one.
  description: >-
    The label {{ $labels.cluster_label }} has {{ $value }} values, but the rules tell clusters apart by the label
    CLUSTER_LABEL. Workloads with the same name are merged. Set the chart's value clusterLabel to {{ $labels.cluster_label }}.
