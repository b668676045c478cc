# The worker takes the chart's defaults.
services:
  web:
    resources:
      requests:
        cpu: 80m # a guess
