"""What a repository deploys, as the user's own `helm` and `kustomize` build it."""
