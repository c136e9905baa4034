# `trajecta monitor` once a month, in the pipeline image. Set `image` to where you pushed it, and
# `claimName` to the volume that holds the workspace (see docs/monitoring.md).
apiVersion: batch/v1
kind: CronJob
metadata:
  name: trajecta-monitor
spec:
  schedule: "0 5 1 * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 86400
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3600
      backoffLimit: 2
      # Exit status 1 means that a model has slipped, which another attempt would not change.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: monitor, operator: In, values: [1]}
      template:
        metadata:
          labels: {app: trajecta-monitor}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: monitor
              image: trajecta-pipeline:1
              # The page is also kept in the MLflow run.
              command: [trajecta, monitor, --out, /tmp/monitoring.html]
              workingDir: /workspace
              # With a team's registry, this Secret holds MLFLOW_TRACKING_URI and its credentials.
              envFrom:
                - secretRef: {name: trajecta-registry, optional: true}
              env:
                - {name: NUMBA_NUM_THREADS, value: "1"}
                - {name: OPENBLAS_NUM_THREADS, value: "1"}
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {cpu: "1", memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: workspace, mountPath: /workspace}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: workspace
              persistentVolumeClaim: {claimName: trajecta-workspace}
            - name: tmp
              emptyDir: {sizeLimit: 2Gi}
