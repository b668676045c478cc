# Written by `throttlescope recommend`. A later run keeps these patches, and updates them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target:
    group: apps
    version: v1
    kind: Deployment
    name: api
    namespace: shop|default
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: api
    spec:
      template:
        spec:
          containers:
          - name: app
            resources:
              requests:
                cpu: 600m
              limits:
                cpu: 2
- target:
    group: autoscaling
    version: v2
    kind: HorizontalPodAutoscaler
    name: api
    namespace: shop|default
  patch: |
    - op: test
      path: /spec/metrics/1/resource/name
      value: cpu
    - op: add
      path: /spec/metrics/1/resource/target/averageUtilization
      value: 83
- target:
    group: apps
    version: v1
    kind: StatefulSet
    name: db
    namespace: shop|default
  patch: |
    apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: db
    spec:
      template:
        spec:
          containers:
          - name: app
            resources:
              requests:
                cpu: 1
              limits:
                cpu: 1
- target:
    group: apps
    version: v1
    kind: Deployment
    name: jvm
    namespace: shop|default
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: jvm
    spec:
      template:
        spec:
          containers:
          - name: app
            resources:
              requests:
                cpu: 50m
              limits:
                cpu: 1
- target:
    group: apps
    version: v1
    kind: Deployment
    name: meshed
    namespace: shop|default
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: meshed
    spec:
      template:
        metadata:
          annotations:
            sidecar.istio.io/proxyCPU: 20m
            sidecar.istio.io/proxyCPULimit: '2'
- target:
    group: batch
    version: v1
    kind: CronJob
    name: nightly
    namespace: shop|default
  patch: |
    apiVersion: batch/v1
    kind: CronJob
    metadata:
      name: nightly
    spec:
      jobTemplate:
        spec:
          template:
            spec:
              containers:
              - name: app
                resources:
                  requests:
                    cpu: 800m
- target:
    group: keda.sh
    version: v1alpha1
    kind: ScaledObject
    name: queue
    namespace: shop|default
  patch: |
    - op: test
      path: /spec/triggers/1/type
      value: cpu
    - op: add
      path: /spec/triggers/1/metadata/value
      value: '90'
- target:
    group: apps
    version: v1
    kind: Deployment
    name: shared
    namespace: shop|default
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: shared
    spec:
      template:
        spec:
          resources:
            requests:
              cpu: 80m
            limits:
              cpu: 400m
- target:
    group: apps
    version: v1
    kind: Deployment
    name: twice
    namespace: shop|default
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: twice
    spec:
      template:
        spec:
          containers:
          - name: app
            resources:
              requests:
                cpu: 200m
- target:
    group: apps
    version: v1
    kind: Deployment
    name: web
    namespace: shop|default
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
    spec:
      template:
        spec:
          containers:
          - name: app
            resources:
              requests:
                cpu: 300m
              limits:
                cpu: 1980m
- target:
    group: apps
    version: v1
    kind: Deployment
    name: worker
    namespace: shop|default
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: worker
    spec:
      template:
        spec:
          containers:
          - name: app
            resources:
              requests:
                cpu: 334m
