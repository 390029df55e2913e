# For `promtool test rules`: a healthy Foldline raises no alert, and one with every fault raises each.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: 'up{job="foldline"}', values: 1+0x90}
      - {series: foldline_settings_refused, values: 0+0x90}
      - {series: 'foldline_requests_total{model="m", status="2xx"}', values: 0+100x90}
      - {series: 'foldline_requests_total{model="m", status="5xx"}', values: 0+1x90}
      - {series: 'foldline_degraded_requests_total{model="m", reason="store"}', values: 3+0x90}
      - {series: 'foldline_overflows_recovered_total{model="m"}', values: 0+1x90}
      - {series: 'foldline_added_latency_seconds_bucket{le="0.01"}', values: 0+100x90}
      - {series: 'foldline_added_latency_seconds_bucket{le="+Inf"}', values: 0+101x90}
      - {series: 'foldline_paid_dollars_total{model="m"}', values: 0+1x90}
      - {series: 'foldline_baseline_dollars_total{model="m"}', values: 0+1x90}
      - {series: 'foldline_client_compactions_total{model="m"}', values: 1+0x90}
      - {series: 'foldline_side_calls_total{model="m", kind="summary", outcome="ok"}', values: 0+9x90}
      - {series: 'foldline_side_calls_total{model="m", kind="summary", outcome="failed"}', values: 0+1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 90m, exp_samples: []}

  - name: failing
    interval: 1m
    input_series:
      - {series: 'up{job="foldline"}', values: 0+0x90}
      - {series: foldline_settings_refused, values: 1+0x90}
      - {series: 'foldline_requests_total{model="m", status="2xx"}', values: 0+90x90}
      - {series: 'foldline_requests_total{model="m", status="5xx"}', values: 0+10x90}
      - {series: 'foldline_degraded_requests_total{model="m", reason="store"}', values: 0+1x90}
      - {series: 'foldline_degraded_requests_total{model="m", reason="truncated"}', values: 0+1x90}
      - {series: 'foldline_overflows_recovered_total{model="m"}', values: 0+10x90}
      - {series: 'foldline_added_latency_seconds_bucket{le="1"}', values: 0+50x90}
      - {series: 'foldline_added_latency_seconds_bucket{le="+Inf"}', values: 0+100x90}
      - {series: 'foldline_paid_dollars_total{model="m"}', values: 0+2x90}
      - {series: 'foldline_baseline_dollars_total{model="m"}', values: 0+1x90}
      - {series: 'foldline_client_compactions_total{model="m"}', values: 0+1x90}
      - {series: 'foldline_side_calls_total{model="m", kind="summary", outcome="failed"}', values: 0+1x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="FoldlineDown"}', value: 1}
          - {labels: '{alertname="FoldlineRequestsFailing"}', value: 1}
          - {labels: '{alertname="FoldlineDegraded"}', value: 1}
          - {labels: '{alertname="FoldlineUpstreamTruncates"}', value: 1}
          - {labels: '{alertname="FoldlineOverflowsRecur"}', value: 1}
          - {labels: '{alertname="FoldlineSettingsRefused"}', value: 1}
          - {labels: '{alertname="FoldlineSlow"}', value: 1}
          - {labels: '{alertname="FoldlineCostsMoreThanItSaves"}', value: 1}
          - {labels: '{alertname="FoldlineClientCompactsFirst"}', value: 1}
          - {labels: '{alertname="FoldlineSummariesFailing"}', value: 1}
