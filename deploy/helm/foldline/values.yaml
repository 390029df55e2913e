image:
  repository: foldline # build the Dockerfile, and push it to your own registry
  tag: "" # the chart's appVersion
  pullSecrets: []

replicas: 1 # more than one needs Redis

# The contents of foldline.yaml, at least an `upstream`. They go into a ConfigMap, so keep keys out of them.
config: {}
# Or the name of a Secret with a `foldline.yaml` in it, for settings that hold keys.
existingConfigSecret: ""
# Names of Secrets whose entries become environment variables, such as FOLDLINE_ADMIN_TOKEN.
existingSecrets: []

# Without Redis the store is a file that lasts as long as the pod.
redis:
  url: ""
  existingSecret: "" # or a Secret that holds the URL, password and all
  existingSecretKey: url

shutdownGraceSeconds: 600 # for streams to finish

service:
  type: ClusterIP
  port: 3653

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # /metrics stays inside the cluster. For the dashboard, add /dashboard and /foldline/api.
  paths: [/v1, /chat/completions, /openai, /foldline/preview]
  # For ingress-nginx. Another controller needs the same: large bodies, long silences and no buffering.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 128m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "620"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "620"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "3653"

resources:
  requests: {cpu: 250m, memory: 900Mi}
  limits: {memory: 2Gi}

nodeSelector: {}
tolerations: []
affinity: {}
