apiVersion: 1
providers:
  - name: Foldline
    type: file
    options:
      path: /etc/grafana/dashboards
