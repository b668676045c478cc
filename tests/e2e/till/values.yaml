services:
  web:
    resources:
      requests: {cpu: 50m, memory: 8Mi}
  worker:
    resources:
      requests: {cpu: 60m, memory: 8Mi}
