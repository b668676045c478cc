listen 19217
worker_processes 2
preload_app true
timeout 3600
