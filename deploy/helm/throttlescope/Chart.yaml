apiVersion: v2
name: throttlescope
description: How much time a container lost to CPU throttling, why, and which limit would stop it
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [cpu, throttling, cgroups, prometheus, grafana]
