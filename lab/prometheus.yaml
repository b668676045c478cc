# For a Prometheus on your own machine, which reaches the lab's agent through `kubectl port-forward`.
global: {scrape_interval: 10s, evaluation_interval: 10s}
rule_files: [../deploy/prometheus/rules.yaml]
scrape_configs:
  - job_name: throttlescope
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:9737"]
