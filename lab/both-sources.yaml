# Loads for `python -m benchmarks.both_sources`. Together they use about half a core.
apiVersion: apps/v1
kind: Deployment
metadata: {name: steady}
spec:
  replicas: 2
  selector: {matchLabels: {app: steady}}
  template:
    metadata: {labels: {app: steady}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: lab/busybox:1
          command: [load, "1", "10", "4", even, "86400"]
          resources: {requests: {cpu: 200m}}
---
# Two threads, short bursts: throttled although its average use is a third of its limit.
apiVersion: apps/v1
kind: Deployment
metadata: {name: throttled}
spec:
  selector: {matchLabels: {app: throttled}}
  template:
    metadata: {labels: {app: throttled}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: lab/busybox:1
          command: [load, "2", "30", "1.5", poisson, "86400"]
          resources: {requests: {cpu: 20m}, limits: {cpu: 300m}}
---
# Half a second of work every eight seconds or so, so that no two steps are alike.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bursty}
spec:
  selector: {matchLabels: {app: bursty}}
  template:
    metadata: {labels: {app: bursty}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: lab/busybox:1
          command: [load, "1", "500", "0.125", poisson, "86400", "2"]
          resources: {requests: {cpu: 250m}, limits: {cpu: "2"}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: with-sidecar}
spec:
  selector: {matchLabels: {app: with-sidecar}}
  template:
    metadata: {labels: {app: with-sidecar}}
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: setup
          image: lab/busybox:1
          command: [load, "1", "20", "5", even, "3"]
          resources: {requests: {cpu: 50m}}
        - name: proxy
          image: lab/busybox:1
          restartPolicy: Always
          command: [load, "1", "5", "3", poisson, "86400", "3"]
          resources: {requests: {cpu: 100m}, limits: {cpu: 200m}}
      containers:
        - name: app
          image: lab/busybox:1
          command: [load, "1", "20", "2", poisson, "86400", "4"]
          resources: {requests: {cpu: 10m}, limits: {cpu: 500m}}
---
# It exits after 20 minutes, and the kubelet starts it again.
apiVersion: v1
kind: Pod
metadata: {name: restarting}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: lab/busybox:1
      command: [load, "1", "15", "2", even, "1200"]
      resources: {requests: {cpu: 100m, memory: 32Mi}, limits: {cpu: 100m, memory: 32Mi}}
---
# The benchmark rolls it out again after a third of the time.
apiVersion: apps/v1
kind: Deployment
metadata: {name: rolled-out}
spec:
  selector: {matchLabels: {app: rolled-out}}
  template:
    metadata: {labels: {app: rolled-out}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: lab/busybox:1
          command: [load, "1", "25", "2", poisson, "86400", "5"]
          resources: {requests: {cpu: 150m}, limits: {cpu: 400m}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: batch}
spec:
  schedule: "*/5 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 1
          containers:
            - name: app
              image: lab/busybox:1
              command: [load, "1", "20", "3", even, "150"]
              resources: {requests: {cpu: 10m}, limits: {cpu: 500m}}
