groups:
- name: throttlescope.containers
  rules:
  - {record: 'container:throttlescope_stall_ratio:rate'}
  - {record: 'container:throttlescope_usage_cores:rate'}
  - {record: 'container:throttlescope_stall_ratio:high'}
  - {record: 'container:throttlescope_stall_ratio:held'}
  - {record: 'limit:throttlescope_stall_ratio:held'}
  - record: alert:throttlescope_stall_ratio:facts
    labels: {fact: worst_pod}
  - record: alert:throttlescope_stall_ratio:facts
    labels: {fact: cause}
  - record: alert:throttlescope_stall_ratio:facts
    labels: {fact: state}
  - record: alert:throttlescope_stall_ratio:facts
    labels: {fact: recommended_millicores}
  - record: alert:throttlescope_stall_ratio:facts
    labels: {fact: added_latency_seconds}
  - alert: ContainerCPUStalled
    for: 15m
    labels: {severity: warning}
    annotations: [cause, command, description, node, pod, recommended_limit, summary]
  - {record: 'container:throttlescope_wait_ratio:high'}
  - {record: 'container:throttlescope_wait_ratio:held'}
  - record: alert:throttlescope_wait_ratio:facts
    labels: {fact: worst_pod}
  - alert: ContainerCPUStarved
    for: 15m
    labels: {severity: warning}
    annotations: [command, description, node, pod, summary]
  - {record: 'workload:throttlescope_stall_ratio:sum'}
  - {record: 'workload:throttlescope_stall_ratio:max'}
  - {record: 'workload:throttlescope_wait_ratio:high'}
  - {record: 'workload:throttlescope_usage_cores:max'}
  - {record: 'workload:throttlescope_request_cores:max'}
  - {record: 'workload:throttlescope_limit_cores:max'}
  - {record: 'workload:throttlescope_quota_cores:max'}
  - {record: 'workload:throttlescope_throttled_share:max'}
  - {record: 'workload:throttlescope_usage_above_request_cores:max'}
  - {record: 'workload:throttlescope_unenforced_limit_cores:max'}
  - {record: 'workload:throttlescope_recommended_limit_cores:max'}
  - {record: 'workload:throttlescope_added_latency_p99_seconds:max'}
  - {record: 'workload:throttlescope_shared_quota_cores:max'}
  - {record: 'workload:throttlescope_cause:worst'}
  - {record: 'workload:throttlescope_recommendation_info:worst'}
- name: throttlescope.nodes
  rules:
  - alert: NodeCPUReservedButIdle
    for: 30m
    labels: {severity: info}
    annotations: [command, description, summary]
  - alert: ThrottlescopeDown
    for: 10m
    labels: {severity: warning}
    annotations: [command, description, summary]
  - alert: ThrottlescopeOutOfSync
    for: 15m
    labels: {severity: warning}
    annotations: [command, description, summary]
  - alert: ThrottlescopeSeesNoPods
    for: 10m
    labels: {severity: warning}
    annotations: [command, description, summary]
  - alert: ThrottlescopeLabelsRenamed
    for: 10m
    labels: {severity: warning}
    annotations: [description, summary]
  - alert: ThrottlescopeClustersMerged
    for: 10m
    labels: {severity: warning}
    annotations: [description, summary]
