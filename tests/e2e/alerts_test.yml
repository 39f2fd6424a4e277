# Unit tests of monitoring/alerts.yml, for `promtool test rules`; test_monitor.py runs
# them. Each test checks one time at which the alert must not fire, and one at which it
# must.
rule_files: [../../monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'gpuprof_gpu_lost{gpu="0"}', values: 0 0 1x5}
      - {series: 'gpuprof_gpu_lost{gpu="1"}', values: 0x7}
    alert_rule_test:
      - {alertname: GpuLost, eval_time: 2m, exp_alerts: []}
      - alertname: GpuLost
        eval_time: 4m
        exp_alerts:
          - exp_labels: {gpu: "0", severity: critical}
            exp_annotations: {summary: "GPU 0 cannot be reached by the driver"}
  - interval: 1m
    input_series:
      - {series: 'gpuprof_gpu_ecc_uncorrected_total{gpu="0"}', values: 0 0 2 2}
    alert_rule_test:
      - {alertname: GpuUncorrectedMemoryErrors, eval_time: 1m, exp_alerts: []}
      - alertname: GpuUncorrectedMemoryErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {gpu: "0", severity: critical}
            exp_annotations: {summary: "GPU 0 has memory errors that were not corrected"}
  - interval: 1m
    input_series:
      - {series: 'gpuprof_gpu_rows_failed{gpu="0"}', values: 0 0 1 1}
    alert_rule_test:
      - {alertname: GpuRowRemappingFailed, eval_time: 1m, exp_alerts: []}
      - alertname: GpuRowRemappingFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {gpu: "0", severity: critical}
            exp_annotations: {summary: "GPU 0 could not remap a bad row of memory"}
  - interval: 1m
    input_series:
      - {series: 'gpuprof_gpu_xids_total{gpu="0"}', values: 0 0 1x30}
      - {series: 'gpuprof_gpu_last_xid{gpu="0"}', values: 0 0 79x30}
    alert_rule_test:
      - {alertname: GpuXid, eval_time: 20m, exp_alerts: []}
      - alertname: GpuXid
        eval_time: 3m
        exp_alerts:
          - exp_labels: {gpu: "0", severity: warning}
            exp_annotations: {summary: "GPU 0 has reported Xid 79"}
  - interval: 1m
    input_series:
      - {series: 'gpuprof_gpu_throttled_by_heat{gpu="0"}', values: 0x10 1x20}
      - {series: 'gpuprof_gpu_throttled_by_heat{gpu="1"}', values: 0x10 1 0x20}
    alert_rule_test:
      - {alertname: GpuSlowedByHeat, eval_time: 15m, exp_alerts: []}
      - alertname: GpuSlowedByHeat
        eval_time: 25m
        exp_alerts:
          - exp_labels: {gpu: "0", severity: warning}
            exp_annotations: {summary: "GPU 0 is thermally throttled"}
  - interval: 1m
    input_series:
      - {series: 'gpuprof_gpu_temperature_celsius{gpu="0"}', values: 90x10}
      - {series: 'gpuprof_gpu_temperature_celsius{gpu="1"}', values: 85x10}
    alert_rule_test:
      - {alertname: GpuHot, eval_time: 4m, exp_alerts: []}
      - alertname: GpuHot
        eval_time: 6m
        exp_alerts:
          - exp_labels: {gpu: "0", severity: warning}
            exp_annotations: {summary: "GPU 0 is at 90 C"}
  - interval: 1m
    input_series:
      - {series: 'gpuprof_gpu_memory_used_bytes{gpu="0"}', values: 8000000000x40}
      - {series: 'gpuprof_gpu_utilization_ratio{gpu="0"}', values: 0x40}
      - {series: 'gpuprof_gpu_memory_used_bytes{gpu="1"}', values: 0x40}
      - {series: 'gpuprof_gpu_utilization_ratio{gpu="1"}', values: 0x40}
    alert_rule_test:
      - {alertname: GpuHeldButIdle, eval_time: 20m, exp_alerts: []}
      - alertname: GpuHeldButIdle
        eval_time: 35m
        exp_alerts:
          - exp_labels: {gpu: "0", severity: info}
            exp_annotations: {summary: "GPU 0 has memory allocated but is idle"}
  - interval: 1m
    input_series:
      - {series: 'gpuprof_dropped_events_total{program="app", kind="scopes"}', values: 5 5 5 9x5}
    alert_rule_test:
      - {alertname: GpuprofDropsEvents, eval_time: 2m, exp_alerts: []}
      - alertname: GpuprofDropsEvents
        eval_time: 4m
        exp_alerts:
          - exp_labels: {program: app, kind: scopes, severity: info}
            exp_annotations: {summary: "app is dropping events of kind scopes"}
  - interval: 1m
    input_series:
      - {series: 'gpuprof_sampled_timestamp_seconds', values: 0+60x5 300x20}
    alert_rule_test:
      - {alertname: GpuprofMonitorStuck, eval_time: 9m, exp_alerts: []}
      - alertname: GpuprofMonitorStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "gpuprof monitor has stopped sampling; the GPU driver may be hung"}
