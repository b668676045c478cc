{{/* The two container alerts. */}}
{{- define "throttlescope.rules.containers" -}}
{{- $pod := include "throttlescope.by.pod" . }}
{{- $container := include "throttlescope.by.container" . }}
{{- $window := int .Values.prometheusRule.windowMinutes }}
{{- $stalled := .Values.prometheusRule.alerts.ContainerCPUStalled }}
{{- $starved := .Values.prometheusRule.alerts.ContainerCPUStarved }}
{{- /* The kubelet waits up to five minutes before it restarts a container. */}}
{{- $absence := max 5 $window | add1 }}
{{- $memory := add $absence $window }}
{{- $times := dict "root" . "window" $window "absence" $absence "memory" $memory "replaced" "alert:throttlescope_stall_ratio:replaced" }}
{{- $stall := merge (dict "name" "ContainerCPUStalled" "ratio" "stall_ratio" "held" "limit:throttlescope_stall_ratio:held") $times }}
{{- $wait := merge (dict "name" "ContainerCPUStarved" "ratio" "wait_ratio" "held" "container:throttlescope_wait_ratio:held") $times -}}
# A pod that shows no containers (gVisor, Kata) stands in for them, without a container label.
- record: container:throttlescope_stall_ratio:rate
  expr: |
    max by ({{ $container }}) (rate(throttlescope_container_stalled_seconds_total[{{ $window }}m]))
    or
    max by ({{ $pod }}) (rate(throttlescope_pod_stalled_seconds_total[{{ $window }}m]))
      unless on ({{ include "throttlescope.on.pod" . }}) present_over_time(throttlescope_container_stalled_seconds_total[{{ $memory }}m])
- record: container:throttlescope_usage_cores:rate
  expr: |
    max by ({{ $container }}) (rate(throttlescope_container_usage_seconds_total[{{ $window }}m]))
    or
    max by ({{ $pod }}) (rate(throttlescope_pod_usage_seconds_total[{{ $window }}m]))
      and container:throttlescope_stall_ratio:rate
{{- $workload := include "throttlescope.by.workload" . }}
{{- $earlier := printf "container:throttlescope_stall_ratio:rate offset %dm" $window }}
# Containers whose successors are all younger than the window, so that no rate speaks for the workload yet.
- record: {{ $times.replaced }}
  expr: |
    {{ $earlier }}
    and on ({{ $workload }}) container:throttlescope_stall_ratio:rate
    unless on ({{ $workload }}) (container:throttlescope_stall_ratio:rate and {{ $earlier }})

# The second clause is the delay ratio: of the time that it wanted to run, the share that it was stalled.
- record: container:throttlescope_stall_ratio:high
  expr: |
    container:throttlescope_stall_ratio:rate > {{ $stalled.stallRatio }}
    or
    container:throttlescope_stall_ratio:rate > {{ $stalled.quietStallRatio }}
      and container:throttlescope_stall_ratio:rate
        / clamp_max(container:throttlescope_stall_ratio:rate + container:throttlescope_usage_cores:rate, 1) > {{ $stalled.delayRatio }}
{{ include "throttlescope.rules.held" $stall }}
{{- $shared := printf `present_over_time(throttlescope_container_cause{cause="shared_limit"}[%dm])` $memory }}
# One series for each limit: containers that their pod's limit stalls become one, without a container label.
- record: {{ $stall.held }}
  expr: |
    max by ({{ $pod }}) (container:throttlescope_stall_ratio:held and on ({{ $container }}) {{ $shared }})
    or
    container:throttlescope_stall_ratio:held unless on ({{ $container }}) {{ $shared }}
{{ include "throttlescope.rules.worstPod" $stall }}
{{ include "throttlescope.rules.advice" . }}
{{- include "throttlescope.containerAlert" $stall }}

# Pressure includes the stall, so that is subtracted.
- record: container:throttlescope_wait_ratio:high
  expr: |
    max by ({{ $container }}) (rate(throttlescope_container_pressure_seconds_total[{{ $window }}m]))
      - container:throttlescope_stall_ratio:rate > {{ $starved.waitRatio }}
    unless container:throttlescope_stall_ratio:high
{{ include "throttlescope.rules.held" $wait }}
{{ include "throttlescope.rules.worstPod" $wait }}
{{- include "throttlescope.containerAlert" $wait }}
{{- end }}

{{/* From the containers whose ratio is high at this moment to those that an alert is about. */}}
{{- define "throttlescope.rules.held" }}
{{- $rules := .root.Values.prometheusRule }}
{{- $container := include "throttlescope.by.container" .root }}
{{- $samePod := include "throttlescope.on.pod" .root }}
{{- $high := printf "container:throttlescope_%s:high" .ratio }}
{{- $held := printf "container:throttlescope_%s:held" .ratio }}
{{- $matchers := list (get $rules.alerts .name).selector }}
{{- if not $rules.includeJobs }}{{ $matchers = prepend $matchers `workload_kind!~"Job|CronJob"` }}{{ end -}}
# A restart, a rollout or a new agent breaks a series, and its rate dips while the window refills. So the
# last high value is kept while the container may still return or its successors' windows are filling,
# until an unbroken window clears it.
# The rule reads its own last result, so that a cleared value stays cleared when the pod ends.
- record: {{ $held }}
  expr: |
    (
      {{ $high }}{ {{- compact $matchers | join ", " -}} }
      or
      {{ $held }}
      and present_over_time({{ $high }}[{{ .memory }}m])
      and on ({{ $container }}) (
        present_over_time(throttlescope_container_stalled_seconds_total[{{ .absence }}m])
        or present_over_time(throttlescope_pod_stalled_seconds_total[{{ .absence }}m])
        or {{ .replaced }}
      )
      {{- range $level := list "container" "pod" }}
      {{- $counter := printf "throttlescope_%s_stalled_seconds_total" $level }}
      unless on ({{ $container }}) (
        {{ $counter }}
        and present_over_time({{ $counter }}[1m])
        and present_over_time({{ $counter }}[1m] offset {{ $.window }}m)
        and resets({{ $counter }}[{{ add1 $.window }}m]) == 0
      )
      {{- end }}
    )
    unless on ({{ $samePod }}) present_over_time(throttlescope_pod_info{alerts="off"}[{{ .absence }}m])
    {{- if not $rules.includeInitContainers }}
    unless on ({{ $samePod }}, container) present_over_time(throttlescope_container_info{role="init"}[{{ .absence }}m])
    {{- end }}
{{- end }}

{{/* One alert for each workload and container. */}}
{{- define "throttlescope.containerAlert" }}
{{- $expr := printf "max by (%s) (%s)" (include "throttlescope.by.workload" .root) .held }}
{{- if .root.Values.agent.podLabels }}{{ $expr = include "throttlescope.withPodLabels" . }}{{ end }}
{{- include "throttlescope.alert" (dict "root" .root "name" .name "expr" $expr) }}
{{- end }}

{{/* A relabelled pod has two sets of labels for a while; the live one counts double, and wins. */}}
{{- define "throttlescope.withPodLabels" }}
{{- $podLabels := include "throttlescope.by.podLabels" .root }}
{{- $samePod := include "throttlescope.on.pod" .root -}}
max by ({{ include "throttlescope.by.workload" .root }}{{ $podLabels }}) (
  {{ .held }}
    + on ({{ $samePod }}) group_left ({{ trimPrefix ", " $podLabels }})
    0 * topk by ({{ $samePod }}) (1, 2 * throttlescope_pod_info or present_over_time(throttlescope_pod_info[{{ .memory }}m]))
  or on ({{ $samePod }}) {{ .held }}
)
{{- end }}
