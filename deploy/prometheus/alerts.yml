groups:
  - name: foldline
    rules:
      - alert: FoldlineDown
        expr: up{job=~".*foldline.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Foldline at {{ $labels.instance }} does not answer."

      - alert: FoldlineRequestsFailing
        expr: |
          sum by (model) (rate(foldline_requests_total{status="5xx"}[5m]))
            / sum by (model) (rate(foldline_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the requests for {{ $labels.model }} fail. Check its upstream."

      - alert: FoldlineDegraded
        expr: sum by (reason) (rate(foldline_degraded_requests_total{reason!="truncated"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Requests are served, but degraded: {{ $labels.reason }}. The log names the cause."

      - alert: FoldlineUpstreamTruncates
        expr: sum by (model) (increase(foldline_degraded_requests_total{reason="truncated"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The server of {{ $labels.model }} cuts prompts silently. Set the window that it has loaded."

      - alert: FoldlineOverflowsRecur
        expr: |
          sum by (model) (rate(foldline_overflows_recovered_total[30m]))
            / sum by (model) (rate(foldline_requests_total[30m])) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests for {{ $labels.model }} overflow and are sent again. Set its window."

      - alert: FoldlineSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(foldline_added_latency_seconds_bucket[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Foldline adds over 0.5 s to one request in twenty. Add workers or replicas.

      - alert: FoldlineCostsMoreThanItSaves
        expr: |
          sum by (tenant, model) (increase(foldline_paid_dollars_total[1d]))
            > 1 + 1.05 * sum by (tenant, model) (increase(foldline_baseline_dollars_total[1d]))
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Compacting {{ $labels.model }} has cost {{ $labels.tenant }} more than it saved. Try `threshold: auto`."

      - alert: FoldlineClientCompactsFirst
        expr: sum by (tenant, model) (increase(foldline_client_compactions_total[1h])) > 2
        labels: {severity: info}
        annotations:
          summary: "Clients of {{ $labels.tenant }} compact {{ $labels.model }} for themselves. The dashboard has advice."

      - alert: FoldlineSummariesFailing
        expr: |
          sum by (model) (rate(foldline_side_calls_total{kind="summary", outcome!="ok"}[1h]))
            / sum by (model) (rate(foldline_side_calls_total{kind="summary"}[1h])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Most summaries for {{ $labels.model }} fail. Look for `side call` in the log."

      - alert: FoldlineSettingsRefused
        expr: foldline_settings_refused == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Foldline at {{ $labels.instance }} still runs on its old settings and keys. The log says why."
