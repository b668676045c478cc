"""The only place that decides what to change: want, fit, check. It knows no YAML, shell or sentence."""
