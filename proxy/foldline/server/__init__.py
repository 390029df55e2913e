"""HTTP: routes, headers, the admin API, the dashboard and metrics."""
