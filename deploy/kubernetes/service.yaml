# The serving image, which carries its bundles: a new model is a new image and a rolling update.
# Set `image` to where you pushed it, and make the Secret first (see docs/deployment.md).
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trajecta
spec:
  selector:
    matchLabels: {app: trajecta}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: trajecta}
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would add TRAJECTA_ variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: trajecta}
      containers:
        - name: service
          image: trajecta-serving:1
          ports:
            - {name: http, containerPort: 3000}
          env:
            - name: TRAJECTA_API_TOKEN
              valueFrom:
                secretKeyRef: {name: trajecta, key: token}
            - name: TRAJECTA_AUDIT_KEY
              valueFrom:
                secretKeyRef: {name: trajecta, key: audit-key}
            # Libraries count the node's cores, not the pod's.
            - {name: NUMBA_NUM_THREADS, value: "1"}
            - {name: OPENBLAS_NUM_THREADS, value: "1"}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 1Gi}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until every node has heard that the pod is leaving.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: trajecta
spec:
  selector: {app: trajecta}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: trajecta
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: trajecta}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trajecta
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: trajecta}
---
# The service calls nothing, so it may call nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: trajecta
spec:
  podSelector:
    matchLabels: {app: trajecta}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: http}
