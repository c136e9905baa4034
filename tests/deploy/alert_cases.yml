# For `promtool test rules`. Each alert fires for a series that is wrong, and not for a sound one.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - {series: 'up{job="trajecta", instance="a"}', values: 1x11 0x12}
      - {series: 'up{job="trajecta", instance="b"}', values: 0x24}
      - {series: 'bentoml_service_request_total{job="trajecta", http_response_code="200"}', values: 0+100x24}
      - {series: 'bentoml_service_request_total{job="trajecta", http_response_code="503"}', values: 0x11 0+20x12}
      - {series: 'trajecta_bundle_refused{model="m"}', values: 0x11 1x12}
      - {series: 'trajecta_model_info{model="m", digest="1", instance="a"}', values: 1x24}
      - {series: 'trajecta_model_info{model="m", digest="1", instance="b"}', values: 1x11}
      - {series: 'trajecta_model_info{model="m", digest="2", instance="b"}', values: _x12 1x12}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 55m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 110m
        exp_samples:
          - {labels: '{alertname="TrajectaDown"}', value: 1}
          - {labels: '{alertname="TrajectaFailingRequests"}', value: 1}
          - {labels: '{alertname="TrajectaBundleRefused"}', value: 1}
          - {labels: '{alertname="TrajectaVersionsDiffer"}', value: 1}
  - interval: 5m
    input_series:
      - {series: 'up{job="trajecta"}', values: 1x700}
      - {series: 'trajecta_input_shift{model="m", input="mmse"}', values: 0.3x576 -1.4x124}
      - {series: 'trajecta_input_unusual_ratio{model="m", input="mmse"}', values: 0.01x576 0.2x124}
      - {series: 'trajecta_input_missing_ratio{model="m", input="mmse"}', values: 0x576 0.9x124}
      - {series: 'trajecta_input_missing_ratio{model="m", input="tau"}', values: 0.8x700}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 47h, exp_samples: []}
      - expr: count by (alertname, input) (ALERTS{alertstate="firing"})
        eval_time: 56h
        exp_samples:
          - {labels: '{alertname="TrajectaInputShifted", input="mmse"}', value: 1}
          - {labels: '{alertname="TrajectaInputOutOfRange", input="mmse"}', value: 1}
          - {labels: '{alertname="TrajectaInputGoneMissing", input="mmse"}', value: 1}
  - interval: 5m
    input_series:
      - {series: 'up{job="trajecta"}', values: 1x30}
      - {series: 'kube_cronjob_status_last_schedule_time{cronjob="trajecta-monitor", namespace="sound"}', values: 10x30}
      - {series: 'kube_cronjob_status_last_successful_time{cronjob="trajecta-monitor", namespace="sound"}', values: 60x30}
      - {series: 'kube_cronjob_status_last_schedule_time{cronjob="trajecta-monitor", namespace="slipped"}', values: 10x30}
      - {series: 'kube_cronjob_status_last_successful_time{cronjob="trajecta-monitor", namespace="slipped"}', values: 5x30}
      - {series: 'kube_cronjob_status_last_schedule_time{cronjob="trajecta-monitor", namespace="first"}', values: 10x30}
      - {series: 'kube_cronjob_status_last_schedule_time{cronjob="trajecta-monitor", namespace="stopped"}', values: -4000000x30}
      - {series: 'kube_cronjob_status_last_successful_time{cronjob="trajecta-monitor", namespace="stopped"}', values: -3999000x30}
    promql_expr_test:
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="TrajectaMonitorFailed", namespace="slipped"}', value: 1}
          - {labels: '{alertname="TrajectaMonitorFailed", namespace="first"}', value: 1}
          - {labels: '{alertname="TrajectaMonitorOverdue", namespace="stopped"}', value: 1}
