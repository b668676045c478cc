{{- define "throttlescope.rules.containers" -}}
{{- $pod := include "throttlescope.by.pod" . }}
{{- $container := include "throttlescope.by.container" . }}
{{- $window := int .Values.prometheusRule.windowMinutes }}
{{- $stalled := .Values.prometheusRule.alerts.ContainerCPUStalled }}
{{- $starved := .Values.prometheusRule.alerts.ContainerCPUStarved }}
{{- /* The kubelet waits up to five minutes before it restarts a container. */}}
{{- $absence := max 5 $window | add1 }}
{{- $shared := dict "root" . "window" $window "absence" $absence "memory" (add $absence $window) -}}
# A pod that shows no containers (gVisor, Kata) stands in for them, without a container label.
- record: container:throttlescope_stall_ratio:rate
  expr: |
    max by ({{ $container }}) (rate(throttlescope_container_stalled_seconds_total[{{ $window }}m]))
    or
    max by ({{ $pod }}) (rate(throttlescope_pod_stalled_seconds_total[{{ $window }}m]))
      unless on (cluster, namespace, pod) present_over_time(throttlescope_container_stalled_seconds_total[{{ $shared.memory }}m])
- record: container:throttlescope_usage_cores:rate
  expr: |
    max by ({{ $container }}) (rate(throttlescope_container_usage_seconds_total[{{ $window }}m]))
    or
    max by ({{ $pod }}) (rate(throttlescope_pod_usage_seconds_total[{{ $window }}m]))
      and container:throttlescope_stall_ratio:rate

# The second clause is the delay ratio: the share of the time that it wanted to run for which it was held.
- record: container:throttlescope_stall_ratio:high
  expr: |
    container:throttlescope_stall_ratio:rate > {{ $stalled.stallRatio }}
    or
    container:throttlescope_stall_ratio:rate > {{ $stalled.quietStallRatio }}
      and container:throttlescope_stall_ratio:rate
        / clamp_max(container:throttlescope_stall_ratio:rate + container:throttlescope_usage_cores:rate, 1) > {{ $stalled.delayRatio }}
{{ include "throttlescope.containerAlert" (merge (dict "name" "ContainerCPUStalled" "ratio" "stall_ratio") $shared) }}

# Pressure counts throttling too, so that is taken off.
- record: container:throttlescope_wait_ratio:high
  expr: |
    max by ({{ $container }}) (rate(throttlescope_container_pressure_seconds_total[{{ $window }}m]))
      - container:throttlescope_stall_ratio:rate > {{ $starved.waitRatio }}
    unless container:throttlescope_stall_ratio:high
{{ include "throttlescope.containerAlert" (merge (dict "name" "ContainerCPUStarved" "ratio" "wait_ratio") $shared) }}
{{- end }}

{{/* From the containers whose ratio is high at this moment to one steady alert for each workload. */}}
{{- define "throttlescope.containerAlert" }}
{{- $rules := .root.Values.prometheusRule }}
{{- $container := include "throttlescope.by.container" .root }}
{{- $workload := include "throttlescope.by.workload" .root }}
{{- $podLabels := include "throttlescope.by.podLabels" .root }}
{{- $held := printf "container:throttlescope_%s:held" .ratio }}
{{- $matchers := list (get $rules.alerts .name).selector }}
{{- if not $rules.includeJobs }}{{ $matchers = prepend $matchers `workload_kind!~"Job|CronJob"` }}{{ end }}
# A restart, a rollout or a new agent breaks a series, and its rate dips while the window refills. So the
# last high value is held while the container may yet return, unless an unbroken window has cleared it.
- record: {{ $held }}
  expr: |
    last_over_time(container:throttlescope_{{ .ratio }}:high{ {{- compact $matchers | join ", " -}} }[{{ .memory }}m])
    and on ({{ $container }}) (
      present_over_time(throttlescope_container_stalled_seconds_total[{{ .absence }}m])
      or present_over_time(throttlescope_pod_stalled_seconds_total[{{ .absence }}m])
    )
    {{- range $level := list "container" "pod" }}
    {{- $counter := printf "throttlescope_%s_stalled_seconds_total" $level }}
    unless on ({{ $container }}) (
      {{ $counter }}
      and present_over_time({{ $counter }}[1m])
      and present_over_time({{ $counter }}[1m] offset {{ $.window }}m)
      and resets({{ $counter }}[{{ add1 $.window }}m]) == 0
      unless on ({{ $container }}) container:throttlescope_{{ $.ratio }}:high
    )
    {{- end }}
    unless on (cluster, namespace, pod) present_over_time(throttlescope_pod_info{alerts="off"}[{{ .absence }}m])
    {{- if not $rules.includeInitContainers }}
    unless on (cluster, namespace, pod, container) present_over_time(throttlescope_container_info{role="init"}[{{ .absence }}m])
    {{- end }}
{{- $expr := printf "max by (%s) (%s)" $workload $held }}
{{- if $podLabels }}
{{- $expr = include "throttlescope.withPodLabels" (merge (dict "held" $held "workload" $workload "podLabels" $podLabels) .) }}
{{- end }}
{{- include "throttlescope.alert" (dict "root" .root "name" .name "expr" $expr "worst" $held) }}
{{- end }}

{{/* A relabelled pod has two sets of labels for a while; the live one counts double, and wins. */}}
{{- define "throttlescope.withPodLabels" -}}
max by ({{ .workload }}{{ .podLabels }}) (
  {{ .held }}
    + on (cluster, namespace, pod) group_left ({{ trimPrefix ", " .podLabels }})
    0 * topk by (cluster, namespace, pod) (1, 2 * throttlescope_pod_info or present_over_time(throttlescope_pod_info[{{ .absence }}m]))
  or on (cluster, namespace, pod) {{ .held }}
)
{{- end }}
