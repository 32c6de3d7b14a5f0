# An API node, two workers and PostgreSQL. docs/operations.md says how to make the four secrets.
name: arauto

x-node: &node
  build: ..
  restart: unless-stopped
  stop_grace_period: 90s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres:
      condition: service_healthy

x-settings: &settings
  ARAUTO_DATABASE: postgresql://arauto@postgres/arauto
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
  ARAUTO_SECRET_KEY: ${ARAUTO_SECRET_KEY:?set it in deploy/.env}
  ARAUTO_API_KEY: ${ARAUTO_API_KEY:?set it in deploy/.env}
  ARAUTO_METRICS_KEY: ${ARAUTO_METRICS_KEY:?set it in deploy/.env}
  ARAUTO_PUBLIC_URL: ${ARAUTO_PUBLIC_URL:-http://127.0.0.1:8750}
  ARAUTO_LOG_FORMAT: json

services:
  api:
    <<: *node
    environment:
      <<: *settings
      ARAUTO_ROLE: api
    # Arauto speaks plain HTTP. Put a proxy that ends TLS in front of it.
    ports: ["127.0.0.1:8750:8750"]

  worker:
    <<: *node
    environment:
      <<: *settings
      ARAUTO_ROLE: worker
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: arauto
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets a new database up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=arauto]
      interval: 2s
      retries: 30

volumes:
  postgres:
