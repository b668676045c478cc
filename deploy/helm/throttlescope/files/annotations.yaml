# The alerts' texts. They are Prometheus's templates, kept here so that Helm leaves their braces alone.

# Wraps each text of a container alert but its summary. Inside, the dot is the worst pod's sample, and $pod
# and $container are matchers for it. A pod that still exists goes before one that has just been replaced.
forWorstPod: |-
  {{ $all := printf "SERIES{cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q}"
    $labels.cluster $labels.namespace $labels.workload $labels.workload_kind $labels.container -}}
  {{ range printf "topk(1, %s and on (cluster, pod) throttlescope_pod_info{namespace=%q}) or on () topk(1, %[1]s)"
    $all $labels.namespace | query -}}
  {{ $pod := printf "cluster=%q,namespace=%q,pod=%q" $labels.cluster $labels.namespace .Labels.pod -}}
  {{ $container := printf "%s,container=%q" $pod $labels.container -}}
  TEXT
  {{- end }}

ContainerCPUStalled:
  summary: A CPU limit keeps holding a container back.
  description: |-
    {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}
    {{- with $labels.container }}, container {{ . }},{{ end }} is stalled by a CPU limit
    {{- "" }} {{ humanizePercentage .Value }} of the time in its worst pod, {{ .Labels.pod }} on {{ .Labels.node }}.
    {{- range printf "topk(1, throttlescope_container_cause{%s})" $container | query }} Cause: {{ .Labels.cause }}.{{ end }}
    {{- $state := "" }}
    {{- range printf "throttlescope_container_recommendation_info{%s}" $container | query }}{{ $state = .Labels.state }}{{ end }}
    {{- $bound := "" }}{{ if eq $state "at_least" }}{{ $bound = "at least " }}{{ end }}
    {{- if eq $state "remove" }} No limit under its CPUs would do: remove the limit.{{ end }}
    {{- range printf "1000 * max(throttlescope_container_recommended_limit_cores{%s})" $container | query }}
      {{- printf " Raise its limit to %s%.0fm." $bound .Value }}
    {{- else }}{{ range printf "1000 * max(throttlescope_pod_recommended_limit_cores{%s})" $pod | query }}
      {{- printf " Raise the pod's limit to %s%.0fm." $bound .Value }}
    {{- end }}{{ end }}
  pod: "{{ .Labels.pod }}"
  node: "{{ .Labels.node }}"
  cause: |-
    {{ range printf "topk(1, throttlescope_container_cause{%s})" $container | query }}{{ .Labels.cause }}{{ end }}
  recommended_limit: |-
    {{ range printf "1000 * (max(throttlescope_container_recommended_limit_cores{%s}) or max(throttlescope_pod_recommended_limit_cores{%s}))"
      $container $pod | query }}{{ printf "%.0fm" .Value }}{{ end }}

ContainerCPUStarved:
  summary: A container keeps waiting for a CPU, and no limit is to blame.
  description: >-
    {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}, container {{ $labels.container }},
    waits for a CPU {{ humanizePercentage .Value }} of the time in its worst pod,
    {{ .Labels.pod }} on {{ .Labels.node }}. Raise its request, or move it to a quieter node.
  pod: "{{ .Labels.pod }}"
  node: "{{ .Labels.node }}"

NodeCPUReservedButIdle:
  summary: Requests fill a node that is mostly idle.
  description: >-
    Node {{ $labels.node }} is nearly full by its pods' CPU requests, yet uses
    {{ $value | humanizePercentage }} of its allocatable CPU.

ThrottlescopeDown:
  summary: Throttling is going unmeasured.
  description: >-
    {{ with $labels.instance }}Prometheus cannot scrape the agent on {{ . }}.
    {{- else }}Prometheus knows of no throttlescope agent.{{ end }}

ThrottlescopeOutOfSync:
  summary: An agent has lost the API server.
  description: The agent on {{ $labels.node }} cannot list or watch pods, so new containers there go unnamed and raise no alert.

ThrottlescopeSeesNoPods:
  summary: An agent cannot see its node's cgroups.
  description: The API lists {{ $value }} running pods on {{ $labels.node }}, but the agent finds no pod's cgroup. Check the host mount.

ThrottlescopeLabelsRenamed:
  summary: Prometheus renames throttlescope's labels to exported_*.
  description: In job {{ $labels.job }}, every workload appears under the agent's own names. Scrape it with honorLabels.
