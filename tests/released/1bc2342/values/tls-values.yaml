# TLS, a client certificate and a password. docs/security.md makes the two Secrets.
webConfig:
  existingSecret: throttlescope-web
prometheus:
  podMonitor:
    enabled: true
    tlsConfig:
      # Prometheus dials each pod's address, which no certificate can name.
      serverName: throttlescope
      ca: {secret: {name: throttlescope-scraper, key: ca.crt}}
      cert: {secret: {name: throttlescope-scraper, key: tls.crt}}
      keySecret: {name: throttlescope-scraper, key: tls.key}
    basicAuth:
      username: {name: throttlescope-scraper, key: username}
      password: {name: throttlescope-scraper, key: password}
