"""What Prometheus knows of the cluster: its client, the queries, and the history as types."""
