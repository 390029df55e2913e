# Foldline with Redis:           docker compose up
# With Prometheus and Grafana:   docker compose --profile monitoring up
name: foldline

services:
  foldline:
    build: .
    restart: unless-stopped
    ports: ["127.0.0.1:3653:3653"]
    environment:
      FOLDLINE_UPSTREAM: ${FOLDLINE_UPSTREAM:-https://api.openai.com/v1}
      FOLDLINE_STORE: redis://redis:6379
      FOLDLINE_ADMIN_TOKEN: # from your shell or .env; without it the dashboard is off
    extra_hosts: ["host.docker.internal:host-gateway"] # for a model server on this machine
    depends_on: [redis]
    stop_grace_period: 610s # streams get 600 s to finish
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    # A checkpoint that is evicted costs one more fold and no data.
    command: [redis-server, --appendonly, "yes", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 15s

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone on this machine may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/foldline.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]

volumes:
  redis:
  prometheus:
