# One container on SQLite:       docker compose up --build
# Two replicas on PostgreSQL:    POSTGRES_PASSWORD=... docker compose --profile postgres up --build proxy

x-environment: &environment
  ROOMPRINT_API_KEYS: ${ROOMPRINT_API_KEYS:-}
  # Docker forwards the port from another address. Set keys before you publish it beyond 127.0.0.1.
  ROOMPRINT_TRUST_NETWORK: "true"

x-service: &service
  build: .
  restart: unless-stopped
  stop_grace_period: 30s # longer than ROOMPRINT_SHUTDOWN_TIMEOUT_S
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *service
  profiles: [postgres]
  environment:
    <<: *environment
    ROOMPRINT_DATABASE_URL: postgresql://roomprint@postgres/roomprint
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres: {condition: service_healthy}

services:
  roomprint:
    <<: *service
    environment: *environment
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["rooms:/data"]

  proxy:
    image: caddy:2
    profiles: [postgres]
    restart: unless-stopped
    stop_grace_period: 30s
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE] # the binary has this file capability, and cannot start without it
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro"]
    depends_on:
      replica-1: {condition: service_healthy}
      replica-2: {condition: service_healthy}

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]

  postgres:
    image: postgres:17
    profiles: [postgres]
    restart: unless-stopped
    environment:
      POSTGRES_USER: roomprint
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-} # the image refuses to start without one
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=roomprint]
      interval: 3s
      retries: 20

volumes:
  rooms:
  postgres:
