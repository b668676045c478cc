"""The whole cluster by workload, from Prometheus and, for its autoscalers, from the API server."""
