"""The kernel's side: finds cgroups and reads their files. Knows nothing of Kubernetes objects."""
