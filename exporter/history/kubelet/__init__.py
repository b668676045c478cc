"""The history that a cluster has without the agent: the kubelet's cAdvisor, and kube-state-metrics."""
