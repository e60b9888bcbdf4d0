# The stack of `make run`, in containers, for development. Only the API and the page
# of caught mail are published, on loopback. The demo service prints commands to try.
#
# To upgrade: `docker compose stop api worker`, then `docker compose up --build`.
# Whichever of the two starts first migrates, and the other waits for it.
name: doorbuster

x-settings: &settings
  DOORBUSTER_DATABASE_URL: postgres://doorbuster:${DOORBUSTER_SERVER_PASSWORD:-development}@postgres/doorbuster?sslmode=disable
  DOORBUSTER_REDIS_URL: redis://:${DOORBUSTER_SERVER_PASSWORD:-development}@redis:6379
  DOORBUSTER_METRICS_ADDR: 127.0.0.1:9090
  DOORBUSTER_SMTP_URL: ${DOORBUSTER_SMTP_URL:-smtp://mail:2525}
  DOORBUSTER_MAIL_FROM: ${DOORBUSTER_MAIL_FROM:-deals@shop.example}
  DOORBUSTER_PUBLIC_URL: http://127.0.0.1:${DOORBUSTER_PORT:-8080}
  # If the shell sets this key, codes are stored encrypted. It is never made for you, since a lost key is lost codes.
  DOORBUSTER_CODE_KEY:
  # The mail service's certificate is trusted besides the image's authorities.
  SSL_CERT_FILE: /data/mail.pem
  # The company's login is off unless the shell sets these.
  DOORBUSTER_OIDC_ISSUER:
  DOORBUSTER_OIDC_CLIENT_ID:
  DOORBUSTER_OIDC_CLIENT_SECRET:
  DOORBUSTER_OIDC_ROLES:
  DOORBUSTER_OIDC_ROLES_CLAIM:
  # Any of these that the shell leaves unset is made on first use, in the keys volume.
  DOORBUSTER_ADMIN_KEY:
  DOORBUSTER_SERVICE_KEY:
  DOORBUSTER_JWT_SECRET:

x-program: &program
  build: .
  environment: *settings
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
    mail: { condition: service_healthy }

x-health: &health
  interval: 2s
  timeout: 3s
  retries: 5
  start_period: 60s

services:
  api:
    <<: *program
    command: [doorbuster, dev, exec, --data, /data, --, api]
    restart: unless-stopped
    ports: ["127.0.0.1:${DOORBUSTER_PORT:-8080}:8080"]
    volumes: ["keys:/data"]
    tmpfs: [/tmp]
    healthcheck:
      <<: *health
      test: [CMD, doorbuster, ready, "http://127.0.0.1:8080"]

  worker:
    <<: *program
    command: [worker]
    restart: unless-stopped
    volumes: ["keys:/data:ro"]
    healthcheck:
      <<: *health
      test: [CMD, doorbuster, ready, "http://127.0.0.1:9090"]

  demo:
    <<: *program
    command: [doorbuster, dev, seed, --stay, --data, /data, --public-url, "http://127.0.0.1:${DOORBUSTER_PORT:-8080}", "http://api:8080"]
    volumes: ["keys:/data:ro"]
    healthcheck:
      <<: *health
      test: [CMD, doorbuster, coupon, show, demo-line, --data, /data, --url, "http://api:8080"]
    depends_on:
      api: { condition: service_healthy }
      worker: { condition: service_healthy }

  mail:
    <<: *program
    command: [doorbuster, dev, mail, --data, /data, --smtp, ":2525", --page, ":8025", --tls-host, mail]
    restart: unless-stopped
    ports: ["127.0.0.1:${DOORBUSTER_MAIL_PORT:-8025}:8025"]
    volumes: ["keys:/data"]
    healthcheck:
      <<: *health
      test: [CMD, doorbuster, ready, "http://127.0.0.1:8025"]
    depends_on: {}

  postgres:
    image: postgres:17-bookworm
    environment:
      POSTGRES_USER: doorbuster
      POSTGRES_PASSWORD: ${DOORBUSTER_SERVER_PASSWORD:-development}
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, since the server that sets up a new volume listens on a socket only.
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, doorbuster]

  redis:
    image: redis:7.4-bookworm
    command: [redis-server, --appendonly, "yes", --requirepass, "${DOORBUSTER_SERVER_PASSWORD:-development}"]
    environment:
      REDISCLI_AUTH: ${DOORBUSTER_SERVER_PASSWORD:-development}
    restart: unless-stopped
    volumes: ["redis:/data"]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

volumes:
  keys:
  postgres:
  redis:
