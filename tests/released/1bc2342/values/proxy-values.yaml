# kube-rbac-proxy in front of the agent. Bind the agent's account to the ClusterRole system:auth-delegator.
service:
  agentPortBehindProxy: 9738
sidecars:
  - name: kube-rbac-proxy
    image: registry.example.com/kube-rbac-proxy:v0.19.1
    args:
      - --secure-listen-address=:9737
      - --upstream=http://127.0.0.1:9738/
      - --ignore-paths=/healthz,/readyz
      - --tls-cert-file=/tls/tls.crt
      - --tls-private-key-file=/tls/tls.key
    volumeMounts:
      - {name: tls, mountPath: /tls, readOnly: true}
extraVolumes:
  - {name: tls, secret: {secretName: throttlescope-tls}}
prometheus:
  monitor:
    enabled: true
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      serverName: throttlescope
      ca: {secret: {name: throttlescope-tls, key: ca.crt}}
