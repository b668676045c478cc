"""Writes the Grafana dashboards: `make generated`."""
