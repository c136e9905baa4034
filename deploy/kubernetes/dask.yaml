# A Dask cluster on the pipeline image. Set `image` to where you pushed it.
# Dask runs whatever it is sent, so only pods labelled trajecta/dask, and `kubectl port-forward`,
# can reach it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dask-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {trajecta/dask: scheduler}
  template:
    metadata:
      labels: {trajecta/dask: scheduler}
    spec:
      automountServiceAccountToken: false
      # Dask would read the DASK_SCHEDULER_ variables that Kubernetes adds as its own settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: trajecta-pipeline:1
          args: [dask, scheduler, --port=8786, --no-dashboard, "--dashboard-address=:8787"]
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {cpu: "1", memory: 8Gi}
          readinessProbe:
            httpGet: {path: /health, port: 8787}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /health, port: 8787}
            timeoutSeconds: 10
            failureThreshold: 12
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: dask-scheduler
spec:
  selector: {trajecta/dask: scheduler}
  ports:
    - {name: scheduler, port: 8786}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dask-worker
spec:
  selector:
    matchLabels: {trajecta/dask: worker}
  template:
    metadata:
      labels: {trajecta/dask: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: trajecta-pipeline:1
          args: [dask, worker, "tcp://dask-scheduler:8786", --nthreads=1, "--dashboard-address=:8790"]
          env:
            - {name: NUMBA_NUM_THREADS, value: "1"}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "1", memory: 8Gi}
          # A long computation can keep a worker from answering for minutes.
          livenessProbe:
            tcpSocket: {port: 8790}
            periodSeconds: 30
            failureThreshold: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: dask-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: dask-worker}
  minReplicas: 1
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dask
spec:
  podSelector:
    matchExpressions:
      - {key: trajecta/dask, operator: Exists}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: trajecta/dask, operator: Exists}
