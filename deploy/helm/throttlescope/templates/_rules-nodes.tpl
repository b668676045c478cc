{{- define "throttlescope.rules.nodes" }}
{{- range $name := list "NodeCPUReservedButIdle" "ThrottlescopeDown" "ThrottlescopeOutOfSync" "ThrottlescopeSeesNoPods" "ThrottlescopeLabelsRenamed" }}
{{- $expr := include (printf "throttlescope.expr.%s" $name) $.Values.prometheusRule }}
{{- include "throttlescope.alert" (dict "root" $ "name" $name "expr" $expr) }}
{{- end }}
{{- end }}

{{- define "throttlescope.expr.NodeCPUReservedButIdle" }}
{{- $alert := .alerts.NodeCPUReservedButIdle -}}
max by (cluster, node) (rate(throttlescope_node_busy_seconds_total{ {{- $alert.selector -}} }[{{ int .windowMinutes }}m]) / throttlescope_node_allocatable_cores) < {{ $alert.busyRatio }}
and
max by (cluster, node) (throttlescope_node_reserved_cores / throttlescope_node_allocatable_cores) >= {{ $alert.reservedRatio }}
{{- end }}

{{- define "throttlescope.expr.ThrottlescopeDown" -}}
max by (cluster, instance) (up{ {{- .jobSelector -}} }) == 0 or absent(up{ {{- .jobSelector -}} })
{{- end }}

{{- define "throttlescope.expr.ThrottlescopeOutOfSync" -}}
max by (cluster, node) (throttlescope_agent_api_synced) == 0
{{- end }}

{{- define "throttlescope.expr.ThrottlescopeSeesNoPods" -}}
max by (cluster, node) (throttlescope_agent_api_pods) > 0
and
max by (cluster, node) (throttlescope_agent_pod_cgroups) == 0
{{- end }}

{{- define "throttlescope.expr.ThrottlescopeLabelsRenamed" -}}
group by (cluster, job) (
  {{- range $index, $label := list "namespace" "pod" "container" "node" }}
  {{ if $index }}or {{ end }}{__name__=~"throttlescope_(pod_info|container_info|container_stalled_seconds_total)", exported_{{ $label }}!=""}
  {{- end }}
)
{{- end }}
