# Build the image from the project's Dockerfile.
image:
  repository: doorbuster
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that exists before the chart is installed. It is mounted at /secrets, and each
# of these keys becomes DOORBUSTER_<key>_FILE. It may also hold certificates. For mail, add SMTP_URL;
# for the company's login, add OIDC_CLIENT_SECRET.
# To store codes encrypted, add CODE_KEY (docs/operating/encryption.md). A lost key is lost codes.
secret:
  name: doorbuster
  keys: [DATABASE_URL, REDIS_URL, ADMIN_KEY, SERVICE_KEY]

# Further settings, without DOORBUSTER_, such as JWKS_URL or TRUSTED_PROXIES. Write them as strings.
settings:
  LOG_FORMAT: json
  # Mail needs these two, and SMTP_URL in the Secret.
  # MAIL_FROM: Shop <deals@shop.example>
  # PUBLIC_URL: https://deals.shop.example
  # The company's login needs these three, and OIDC_CLIENT_SECRET in the Secret.
  # OIDC_ISSUER: https://login.company.example
  # OIDC_CLIENT_ID: doorbuster
  # OIDC_ROLES: it=owner, marketing=editor, cashiers=till

# Other variables, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

api:
  replicas: 2 # without autoscaling
  # How long a pod that is told to stop goes on serving. Make it longer than your balancer needs to notice.
  shutdownDelaySeconds: 10
  # GOMEMLIMIT is 85% of the memory limit. Each GiB allows 8,192 connections, of which 4,096 may be event streams.
  resources:
    requests: {cpu: "1", memory: 256Mi}
    limits: {memory: 1Gi}
  # A rush is over before an autoscaler wakes: raise minReplicas ahead of a sale.
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 10
    cpuPercent: 60

worker:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 128Mi}
    limits: {memory: 512Mi}

service:
  type: ClusterIP
  port: 80

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "9090"
nodeSelector: {}
tolerations: []
