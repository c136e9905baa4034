# Add this file to Prometheus's `rule_files`. It expects the service to be scraped as the job
# `trajecta` and, for the last group, kube-state-metrics. See docs/monitoring.md.
groups:
  - name: trajecta-service
    rules:
      - alert: TrajectaDown
        expr: absent(up{job="trajecta"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the service answers.
      - alert: TrajectaFailingRequests
        expr: |
          sum(rate(bentoml_service_request_total{job="trajecta", http_response_code=~"5.."}[10m]))
            / sum(rate(bentoml_service_request_total{job="trajecta"}[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests end in an error of the service's own.
      - alert: TrajectaBundleRefused
        expr: max by (model) (trajecta_bundle_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The newest bundle of {{ $labels.model }} could not be loaded. See the service's log.
      - alert: TrajectaVersionsDiffer
        expr: count by (model) (count by (model, digest) (trajecta_model_info)) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Replicas serve different versions of {{ $labels.model }}.

  # These need no outcomes, so they come years before `trajecta monitor` can tell.
  - name: trajecta-inputs
    rules:
      - alert: TrajectaInputShifted
        expr: abs(avg by (model, input) (trajecta_input_shift)) > 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.input }} is over a standard deviation from what {{ $labels.model }} was trained on."
      - alert: TrajectaInputOutOfRange
        expr: avg by (model, input) (trajecta_input_unusual_ratio) > 0.1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Over 10% of {{ $labels.input }} is outside the training range of {{ $labels.model }}.
      - alert: TrajectaInputGoneMissing
        expr: |
          avg by (model, input) (trajecta_input_missing_ratio)
            - avg by (model, input) (avg_over_time(trajecta_input_missing_ratio[7d] offset 1d)) > 0.3
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Many more people lack {{ $labels.input }} than in the week before, for {{ $labels.model }}.

  - name: trajecta-monitor
    rules:
      - alert: TrajectaMonitorFailed
        expr: |
          kube_cronjob_status_last_schedule_time{cronjob="trajecta-monitor"}
            unless on (namespace, cronjob) (
              kube_cronjob_status_last_successful_time
                >= on (namespace, cronjob) kube_cronjob_status_last_schedule_time
            )
        for: 90m
        labels: {severity: critical}
        annotations:
          summary: A model has slipped, or `trajecta monitor` could not run. The job's log says which.
      - alert: TrajectaMonitorOverdue
        expr: time() - kube_cronjob_status_last_schedule_time{cronjob="trajecta-monitor"} > 35 * 86400
        labels: {severity: warning}
        annotations:
          summary: "`trajecta monitor` has not been started for 35 days."
