# For a pod: it logs in as the pod's ServiceAccount, and holds no secret itself.
apiVersion: v1
kind: Config
current-context: pod
contexts:
  - name: pod
    context: {cluster: pod, user: pod}
clusters:
  - name: pod
    cluster:
      server: https://kubernetes.default.svc
      certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
users:
  - name: pod
    user:
      tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
