# Prometheus alerting rules for the metrics that `gpuprof monitor --listen` serves.
groups:
  - name: gpuprof
    rules:
      - alert: GpuLost
        expr: gpuprof_gpu_lost > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} cannot be reached by the driver"
      - alert: GpuUncorrectedMemoryErrors
        expr: gpuprof_gpu_ecc_uncorrected_total > 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} has memory errors that were not corrected"
      - alert: GpuRowRemappingFailed
        expr: gpuprof_gpu_rows_failed > 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} could not remap a bad row of memory"
      - alert: GpuXid
        expr: gpuprof_gpu_last_xid and increase(gpuprof_gpu_xids_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} has reported Xid {{ $value }}"
      - alert: GpuSlowedByHeat
        expr: avg_over_time(gpuprof_gpu_throttled_by_heat[10m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} is thermally throttled"
      - alert: GpuHot
        expr: gpuprof_gpu_temperature_celsius > 85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} is at {{ $value }} C"
      - alert: GpuHeldButIdle
        expr: gpuprof_gpu_memory_used_bytes > 2^30 and gpuprof_gpu_utilization_ratio < 0.01
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "GPU {{ $labels.gpu }} has memory allocated but is idle"
      - alert: GpuprofDropsEvents
        expr: increase(gpuprof_dropped_events_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.program }} is dropping events of kind {{ $labels.kind }}"
      - alert: GpuprofMonitorStuck
        expr: time() - gpuprof_sampled_timestamp_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "gpuprof monitor has stopped sampling; the GPU driver may be hung"
