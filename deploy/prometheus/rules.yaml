# Made from the Helm chart by deploy/prometheus/render-rules. Change the chart or its values, not this file.
groups:
  # One group, because each rule reads what those before it have just recorded.
  - name: throttlescope.containers
    rules:
      # A pod that shows no containers (gVisor, Kata) stands in for them, without a container label.
      - record: container:throttlescope_stall_ratio:rate
        expr: |
          max by (cluster, namespace, workload, workload_kind, node, pod, container) (rate(throttlescope_container_stalled_seconds_total[5m]))
          or
          max by (cluster, namespace, workload, workload_kind, node, pod) (rate(throttlescope_pod_stalled_seconds_total[5m]))
            unless on (cluster, namespace, pod) present_over_time(throttlescope_container_stalled_seconds_total[11m])
      - record: container:throttlescope_usage_cores:rate
        expr: |
          max by (cluster, namespace, workload, workload_kind, node, pod, container) (rate(throttlescope_container_usage_seconds_total[5m]))
          or
          max by (cluster, namespace, workload, workload_kind, node, pod) (rate(throttlescope_pod_usage_seconds_total[5m]))
            and container:throttlescope_stall_ratio:rate
      # Containers whose successors are all younger than the window, so that no rate speaks for the workload yet.
      - record: alert:throttlescope_stall_ratio:replaced
        expr: |
          container:throttlescope_stall_ratio:rate offset 5m
          and on (cluster, namespace, workload, workload_kind, container) container:throttlescope_stall_ratio:rate
          unless on (cluster, namespace, workload, workload_kind, container) (container:throttlescope_stall_ratio:rate and container:throttlescope_stall_ratio:rate offset 5m)

      # The second clause is the delay ratio: of the time that it wanted to run, the share that it was stalled.
      - record: container:throttlescope_stall_ratio:high
        expr: |
          container:throttlescope_stall_ratio:rate > 0.1
          or
          container:throttlescope_stall_ratio:rate > 0.02
            and container:throttlescope_stall_ratio:rate
              / clamp_max(container:throttlescope_stall_ratio:rate + container:throttlescope_usage_cores:rate, 1) > 0.5
      # A restart, a rollout or a new agent breaks a series, and its rate dips while the window refills. So the
      # last high value is kept while the container may still return or its successors' windows are filling,
      # until an unbroken window clears it.
      # The rule reads its own last result, so that a cleared value stays cleared when the pod ends.
      - record: container:throttlescope_stall_ratio:held
        expr: |
          (
            container:throttlescope_stall_ratio:high{workload_kind!~"Job|CronJob"}
            or
            container:throttlescope_stall_ratio:held
            and present_over_time(container:throttlescope_stall_ratio:high[11m])
            and on (cluster, namespace, workload, workload_kind, node, pod, container) (
              present_over_time(throttlescope_container_stalled_seconds_total[6m])
              or present_over_time(throttlescope_pod_stalled_seconds_total[6m])
              or alert:throttlescope_stall_ratio:replaced
            )
            unless on (cluster, namespace, workload, workload_kind, node, pod, container) (
              throttlescope_container_stalled_seconds_total
              and present_over_time(throttlescope_container_stalled_seconds_total[1m])
              and present_over_time(throttlescope_container_stalled_seconds_total[1m] offset 5m)
              and resets(throttlescope_container_stalled_seconds_total[6m]) == 0
            )
            unless on (cluster, namespace, workload, workload_kind, node, pod, container) (
              throttlescope_pod_stalled_seconds_total
              and present_over_time(throttlescope_pod_stalled_seconds_total[1m])
              and present_over_time(throttlescope_pod_stalled_seconds_total[1m] offset 5m)
              and resets(throttlescope_pod_stalled_seconds_total[6m]) == 0
            )
          )
          unless on (cluster, namespace, pod) present_over_time(throttlescope_pod_info{alerts="off"}[6m])
          unless on (cluster, namespace, pod, container) present_over_time(throttlescope_container_info{role="init"}[6m])
      # One series for each limit: containers that their pod's limit stalls become one, without a container label.
      - record: limit:throttlescope_stall_ratio:held
        expr: |
          max by (cluster, namespace, workload, workload_kind, node, pod) (container:throttlescope_stall_ratio:held and on (cluster, namespace, workload, workload_kind, node, pod, container) present_over_time(throttlescope_container_cause{cause="shared_limit"}[11m]))
          or
          container:throttlescope_stall_ratio:held unless on (cluster, namespace, workload, workload_kind, node, pod, container) present_over_time(throttlescope_container_cause{cause="shared_limit"}[11m])
      # The pod that an alert names. One that still exists goes before one that has just been replaced.
      - record: alert:throttlescope_stall_ratio:facts
        labels: {fact: worst_pod}
        expr: |
          topk by (cluster, namespace, workload, workload_kind, container) (1, limit:throttlescope_stall_ratio:held and on (cluster, namespace, pod) throttlescope_pod_info)
          or on (cluster, namespace, workload, workload_kind, container)
          topk by (cluster, namespace, workload, workload_kind, container) (1, limit:throttlescope_stall_ratio:held)
      # The agent's advice for that pod: about the container's limit, or without a container label about the pod's.
      - record: alert:throttlescope_stall_ratio:facts
        labels: {fact: cause}
        expr: |
          topk by (cluster, namespace, workload, workload_kind, container) (1, group by (cluster, namespace, workload, workload_kind, container, cause) (
            (throttlescope_container_cause or group by (cluster, namespace, workload, workload_kind, node, pod, cause) (throttlescope_container_cause{cause="shared_limit"}))
            and on (cluster, namespace, pod, container) alert:throttlescope_stall_ratio:facts{fact="worst_pod"}
          ))
      # An agent of version 0.1 gives each container under a pod's limit its own state. Then at_least wins.
      - record: alert:throttlescope_stall_ratio:facts
        labels: {fact: state}
        expr: |
          group by (cluster, namespace, workload, workload_kind, container, state) (topk by (cluster, namespace, workload, workload_kind, container) (1,
            (
              throttlescope_container_recommendation_info
              or max by (cluster, namespace, workload, workload_kind, node, pod, state) (
                (2 * throttlescope_container_recommendation_info{state="at_least"} or throttlescope_container_recommendation_info)
                and on (cluster, namespace, pod, container) throttlescope_container_cause{cause="shared_limit"}
              )
            ) and on (cluster, namespace, pod, container) alert:throttlescope_stall_ratio:facts{fact="worst_pod"}
          ))
      - record: alert:throttlescope_stall_ratio:facts
        labels: {fact: recommended_millicores}
        expr: |
          1000 * max by (cluster, namespace, workload, workload_kind, container) (
            (throttlescope_container_recommended_limit_cores or throttlescope_pod_recommended_limit_cores)
            and on (cluster, namespace, pod, container) alert:throttlescope_stall_ratio:facts{fact="worst_pod"}
          )
      - record: alert:throttlescope_stall_ratio:facts
        labels: {fact: added_latency_seconds}
        expr: |
          max by (cluster, namespace, workload, workload_kind, container, at) (
            (throttlescope_container_added_latency_p99_seconds or throttlescope_pod_added_latency_p99_seconds)
            and on (cluster, namespace, pod, container) alert:throttlescope_stall_ratio:facts{fact="worst_pod"}
          )
      - alert: ContainerCPUStalled
        expr: |
          max by (cluster, namespace, workload, workload_kind, container, label_team) (
            limit:throttlescope_stall_ratio:held
              + on (cluster, namespace, pod) group_left (label_team)
              0 * topk by (cluster, namespace, pod) (1, 2 * throttlescope_pod_info or present_over_time(throttlescope_pod_info[11m]))
            or on (cluster, namespace, pod) limit:throttlescope_stall_ratio:held
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          cause: '{{ range printf "alert:throttlescope_stall_ratio:facts{fact=''cause'',%s}"
            (printf "cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q" $labels.cluster
            $labels.namespace $labels.workload $labels.workload_kind $labels.container) | query
            }}{{ .Labels.cause }}{{ end }}'
          command: kubectl throttlescope explain {{ toLower $labels.workload_kind }}/{{ $labels.workload
            }} -n {{ $labels.namespace }}{{ with $labels.container }} -c {{ . }}{{ end }}
          description: |-
            {{ $worst := "" }}{{ $cause := "" }}{{ $state := "" }}{{ $limit := "" }}{{ $today := "" }}{{ $after := "" }}
            {{- range printf "alert:throttlescope_stall_ratio:facts{%s}" (printf "cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q" $labels.cluster $labels.namespace $labels.workload $labels.workload_kind $labels.container) | query }}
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
            {{- end }} For the evidence and the fix, run: kubectl throttlescope explain {{ toLower $labels.workload_kind }}/{{ $labels.workload }} -n {{ $labels.namespace }}{{ with $labels.container }} -c {{ . }}{{ end }}
          node: '{{ range printf "alert:throttlescope_stall_ratio:facts{fact=''worst_pod'',%s}"
            (printf "cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q" $labels.cluster
            $labels.namespace $labels.workload $labels.workload_kind $labels.container) | query
            }}{{ .Labels.node }}{{ end }}'
          pod: '{{ range printf "alert:throttlescope_stall_ratio:facts{fact=''worst_pod'',%s}"
            (printf "cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q" $labels.cluster
            $labels.namespace $labels.workload $labels.workload_kind $labels.container) | query
            }}{{ .Labels.pod }}{{ end }}'
          recommended_limit: |-
            {{ range printf "alert:throttlescope_stall_ratio:facts{fact='recommended_millicores',%s}" (printf "cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q" $labels.cluster $labels.namespace $labels.workload $labels.workload_kind $labels.container) | query }}
            {{- printf "%.0fm" .Value }}{{ end }}
          summary: A CPU limit keeps holding a container back.

      # Pressure includes the stall, so that is subtracted.
      - record: container:throttlescope_wait_ratio:high
        expr: |
          max by (cluster, namespace, workload, workload_kind, node, pod, container) (rate(throttlescope_container_pressure_seconds_total[5m]))
            - container:throttlescope_stall_ratio:rate > 0.2
          unless container:throttlescope_stall_ratio:high
      # A restart, a rollout or a new agent breaks a series, and its rate dips while the window refills. So the
      # last high value is kept while the container may still return or its successors' windows are filling,
      # until an unbroken window clears it.
      # The rule reads its own last result, so that a cleared value stays cleared when the pod ends.
      - record: container:throttlescope_wait_ratio:held
        expr: |
          (
            container:throttlescope_wait_ratio:high{workload_kind!~"Job|CronJob"}
            or
            container:throttlescope_wait_ratio:held
            and present_over_time(container:throttlescope_wait_ratio:high[11m])
            and on (cluster, namespace, workload, workload_kind, node, pod, container) (
              present_over_time(throttlescope_container_stalled_seconds_total[6m])
              or present_over_time(throttlescope_pod_stalled_seconds_total[6m])
              or alert:throttlescope_stall_ratio:replaced
            )
            unless on (cluster, namespace, workload, workload_kind, node, pod, container) (
              throttlescope_container_stalled_seconds_total
              and present_over_time(throttlescope_container_stalled_seconds_total[1m])
              and present_over_time(throttlescope_container_stalled_seconds_total[1m] offset 5m)
              and resets(throttlescope_container_stalled_seconds_total[6m]) == 0
            )
            unless on (cluster, namespace, workload, workload_kind, node, pod, container) (
              throttlescope_pod_stalled_seconds_total
              and present_over_time(throttlescope_pod_stalled_seconds_total[1m])
              and present_over_time(throttlescope_pod_stalled_seconds_total[1m] offset 5m)
              and resets(throttlescope_pod_stalled_seconds_total[6m]) == 0
            )
          )
          unless on (cluster, namespace, pod) present_over_time(throttlescope_pod_info{alerts="off"}[6m])
          unless on (cluster, namespace, pod, container) present_over_time(throttlescope_container_info{role="init"}[6m])
      # The pod that an alert names. One that still exists goes before one that has just been replaced.
      - record: alert:throttlescope_wait_ratio:facts
        labels: {fact: worst_pod}
        expr: |
          topk by (cluster, namespace, workload, workload_kind, container) (1, container:throttlescope_wait_ratio:held and on (cluster, namespace, pod) throttlescope_pod_info)
          or on (cluster, namespace, workload, workload_kind, container)
          topk by (cluster, namespace, workload, workload_kind, container) (1, container:throttlescope_wait_ratio:held)
      - alert: ContainerCPUStarved
        expr: |
          max by (cluster, namespace, workload, workload_kind, container, label_team) (
            container:throttlescope_wait_ratio:held
              + on (cluster, namespace, pod) group_left (label_team)
              0 * topk by (cluster, namespace, pod) (1, 2 * throttlescope_pod_info or present_over_time(throttlescope_pod_info[11m]))
            or on (cluster, namespace, pod) container:throttlescope_wait_ratio:held
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          command: kubectl throttlescope explain {{ toLower $labels.workload_kind }}/{{ $labels.workload
            }} -n {{ $labels.namespace }}{{ with $labels.container }} -c {{ . }}{{ end }}
          description: '{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload
            }}, container {{ $labels.container }}, waits for a CPU{{ range printf "alert:throttlescope_wait_ratio:facts{%s}"
            (printf "cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q" $labels.cluster
            $labels.namespace $labels.workload $labels.workload_kind $labels.container) | query
            }} {{ humanizePercentage .Value }} of the time in its worst pod, {{ .Labels.pod
            }} on {{ .Labels.node }}{{ end }}. Raise its request, or move it to a quieter node.
            For the evidence and the fix, run: kubectl throttlescope explain {{ toLower $labels.workload_kind
            }}/{{ $labels.workload }} -n {{ $labels.namespace }}{{ with $labels.container }}
            -c {{ . }}{{ end }}'
          node: '{{ range printf "alert:throttlescope_wait_ratio:facts{%s}" (printf "cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q"
            $labels.cluster $labels.namespace $labels.workload $labels.workload_kind $labels.container)
            | query }}{{ .Labels.node }}{{ end }}'
          pod: '{{ range printf "alert:throttlescope_wait_ratio:facts{%s}" (printf "cluster=%q,namespace=%q,workload=%q,workload_kind=%q,container=%q"
            $labels.cluster $labels.namespace $labels.workload $labels.workload_kind $labels.container)
            | query }}{{ .Labels.pod }}{{ end }}'
          summary: A container keeps waiting for a CPU, and no limit is to blame.
      # By workload and container. `max` is the replica with the largest value.
      - record: workload:throttlescope_stall_ratio:sum
        expr: sum by (cluster, namespace, workload, workload_kind, container) (container:throttlescope_stall_ratio:rate)
      - record: workload:throttlescope_stall_ratio:max
        expr: max by (cluster, namespace, workload, workload_kind, container) (container:throttlescope_stall_ratio:rate)
      - record: workload:throttlescope_wait_ratio:high
        expr: max by (cluster, namespace, workload, workload_kind, container) (container:throttlescope_wait_ratio:high)
      - record: workload:throttlescope_usage_cores:max
        expr: max by (cluster, namespace, workload, workload_kind, container) (container:throttlescope_usage_cores:rate)
      - record: workload:throttlescope_request_cores:max
        expr: max by (cluster, namespace, workload, workload_kind, container) (throttlescope_container_request_cores)
      - record: workload:throttlescope_limit_cores:max
        expr: max by (cluster, namespace, workload, workload_kind, container) (throttlescope_container_limit_cores)
      - record: workload:throttlescope_quota_cores:max
        expr: |
          max by (cluster, namespace, workload, workload_kind, container) (
            throttlescope_container_quota_cores
            or throttlescope_pod_quota_cores and on (cluster, namespace, workload, workload_kind, node, pod, container) container:throttlescope_stall_ratio:rate
          )
      - record: workload:throttlescope_throttled_share:max
        expr: |
          max by (cluster, namespace, workload, workload_kind, container) (
            rate(throttlescope_container_throttled_periods_total[5m]) / (rate(throttlescope_container_periods_total[5m]) > 0)
            or
            rate(throttlescope_pod_throttled_periods_total[5m]) / (rate(throttlescope_pod_periods_total[5m]) > 0)
              and on (cluster, namespace, workload, workload_kind, node, pod, container) container:throttlescope_stall_ratio:rate
          )
      - record: workload:throttlescope_usage_above_request_cores:max
        expr: |
          max by (cluster, namespace, workload, workload_kind, container) (
            container:throttlescope_usage_cores:rate{container!=""}
            - (max by (cluster, namespace, workload, workload_kind, node, pod, container) (throttlescope_container_request_cores) or 0 * container:throttlescope_usage_cores:rate)
          ) > 0
      # systemd rounds a quota up to 10m, so a tenth over the limit still counts as enforced. A quota that usage
      # exceeds is set but has no effect, as under some sched_ext schedulers.
      - record: workload:throttlescope_unenforced_limit_cores:max
        expr: |
          max by (cluster, namespace, workload, workload_kind, container) (
            throttlescope_container_limit_cores
            unless 1.1 * throttlescope_container_limit_cores >= throttlescope_container_quota_cores
            or
            throttlescope_container_limit_cores
            and 1.1 * max_over_time(throttlescope_container_quota_cores[5m])
              < on (cluster, namespace, workload, workload_kind, node, pod, container) group_left () container:throttlescope_usage_cores:rate
            and throttlescope_container_quota_cores offset 5m
          )
      # Under shared_limit these three are the pod's.
      - record: workload:throttlescope_recommended_limit_cores:max
        expr: |
          max by (cluster, namespace, workload, workload_kind, container) (
            throttlescope_container_recommended_limit_cores
            or
            throttlescope_container_cause{cause="shared_limit"}
              * on (cluster, namespace, pod) group_left () max by (cluster, namespace, pod) (throttlescope_pod_recommended_limit_cores)
          )
      - record: workload:throttlescope_added_latency_p99_seconds:max
        expr: |
          max by (cluster, namespace, workload, workload_kind, container) (
            throttlescope_container_added_latency_p99_seconds{at="today"}
            or
            throttlescope_container_cause{cause="shared_limit"}
              * on (cluster, namespace, pod) group_left () max by (cluster, namespace, pod) (throttlescope_pod_added_latency_p99_seconds{at="today"})
          )
      - record: workload:throttlescope_shared_quota_cores:max
        expr: |
          max by (cluster, namespace, workload, workload_kind, container) (
            throttlescope_container_cause{cause="shared_limit"}
              * on (cluster, namespace, pod) group_left () max by (cluster, namespace, pod) (throttlescope_pod_quota_cores)
          )
      - record: workload:throttlescope_cause:worst
        expr: |
          group by (cluster, namespace, workload, workload_kind, container, cause) (
            topk by (cluster, namespace, workload, workload_kind, container) (1,
              throttlescope_container_cause * on (cluster, namespace, workload, workload_kind, node, pod, container) group_left () container:throttlescope_stall_ratio:rate
            )
          )
      - record: workload:throttlescope_recommendation_info:worst
        expr: |
          group by (cluster, namespace, workload, workload_kind, container, state) (
            topk by (cluster, namespace, workload, workload_kind, container) (1,
              throttlescope_container_recommendation_info * on (cluster, namespace, workload, workload_kind, node, pod, container) group_left () container:throttlescope_stall_ratio:rate
            )
          )
  - name: throttlescope.nodes
    rules:
      - alert: NodeCPUReservedButIdle
        expr: |
          max by (cluster, node) (rate(throttlescope_node_busy_seconds_total{}[5m]) / throttlescope_node_allocatable_cores) < 0.3
          and
          max by (cluster, node) (throttlescope_node_reserved_cores / throttlescope_node_allocatable_cores) >= 0.9
        for: 30m
        labels:
          severity: info
        annotations:
          command: kubectl throttlescope recommend -A
          description: The CPU requests of its pods nearly fill node {{ $labels.node }}, but
            it uses only {{ $value | humanizePercentage }} of its allocatable CPU. Lower the
            requests that are too large.
          summary: Requests fill a node that is mostly idle.
      - alert: ThrottlescopeDown
        expr: |
          max by (cluster, instance) (up{job=~".*throttlescope.*"}) == 0 or absent(up{job=~".*throttlescope.*"})
        for: 10m
        labels:
          severity: warning
        annotations:
          command: kubectl get pods -A -o wide -l app.kubernetes.io/name=throttlescope
          description: '{{ with $labels.instance }}Prometheus cannot scrape the agent on {{
            . }}. Check its pod and its log. {{- else }}Prometheus has no throttlescope agent
            among its targets. Check the monitor''s labels.{{ end }}'
          summary: CPU throttling is not being measured.
      - alert: ThrottlescopeOutOfSync
        expr: |
          max by (cluster, node) (throttlescope_agent_api_synced) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          command: kubectl get pods -A -l app.kubernetes.io/name=throttlescope --field-selector
            spec.nodeName={{ $labels.node }}
          description: The agent on {{ $labels.node }} cannot list or watch pods, so new containers
            there have no names and raise no alert. Its log gives the reason.
          summary: An agent has lost its connection to the API server.
      - alert: ThrottlescopeSeesNoPods
        expr: |
          max by (cluster, node) (throttlescope_agent_api_pods) > 0
          and
          max by (cluster, node) (throttlescope_agent_pod_cgroups) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          command: kubectl get pods -A -l app.kubernetes.io/name=throttlescope --field-selector
            spec.nodeName={{ $labels.node }}
          description: The API lists {{ $value }} running pods on {{ $labels.node }}, but the
            agent finds no pod's cgroup. Check the host mount.
          summary: An agent cannot see its node's cgroups.
      - alert: ThrottlescopeLabelsRenamed
        expr: |
          group by (cluster, job) (
            throttlescope_container_stalled_seconds_total{exported_container!=""}
            or throttlescope_pod_info{exported_namespace!=""}
            or throttlescope_pod_info{exported_pod!=""}
            or throttlescope_pod_info{exported_node!=""}
            or throttlescope_container_stalled_seconds_total{exported_namespace!=""}
            or throttlescope_container_stalled_seconds_total{exported_pod!=""}
            or throttlescope_container_stalled_seconds_total{exported_node!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          description: In job {{ $labels.job }}, every workload appears under the agent's own
            names. Scrape it with honorLabels.
          summary: Prometheus renames throttlescope's labels to exported_*.
      - alert: ThrottlescopeClustersMerged
        expr: |
          label_replace(count by (cluster) (group by (cluster, cluster_id) (throttlescope_build_info{cluster_id!=""})) > 1, "cluster_label", "cluster_id", "", "")
          or on (cluster) label_replace(count by (cluster) (group by (cluster, cluster_name) (throttlescope_build_info{cluster_name!=""})) > 1, "cluster_label", "cluster_name", "", "")
          or on (cluster) label_replace(count by (cluster) (group by (cluster, k8s_cluster) (throttlescope_build_info{k8s_cluster!=""})) > 1, "cluster_label", "k8s_cluster", "", "")
          or on (cluster) label_replace(count by (cluster) (group by (cluster, k8s_cluster_name) (throttlescope_build_info{k8s_cluster_name!=""})) > 1, "cluster_label", "k8s_cluster_name", "", "")
          or on (cluster) label_replace(count by (cluster) (group by (cluster, kubernetes_cluster) (throttlescope_build_info{kubernetes_cluster!=""})) > 1, "cluster_label", "kubernetes_cluster", "", "")
        for: 10m
        labels:
          severity: warning
        annotations:
          description: The label {{ $labels.cluster_label }} has {{ $value }} values, but the
            rules tell clusters apart by the label cluster. Workloads with the same name are
            merged. Set the chart's value clusterLabel to {{ $labels.cluster_label }}.
          summary: The rules and dashboards treat several clusters as one.
