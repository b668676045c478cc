"""The Kubernetes side: what the API says of pods. Knows nothing of cgroup files."""
