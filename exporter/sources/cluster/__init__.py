"""Answers about a workload or a cluster, from its agents or from Prometheus."""
