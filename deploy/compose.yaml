# One gateway with PostgreSQL and Redis. docs/operations.md says how to start it.
name: scoregate

services:
  gateway:
    build: ..
    ports: ["127.0.0.1:8700:8700"]
    environment:
      SCOREGATE_LEDGER: postgres://scoregate@postgres/scoregate
      SCOREGATE_RANKER: redis://redis
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the ledger}
    configs: [{ source: scoregate, target: /etc/scoregate/scoregate.toml }]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }
    stop_grace_period: 20s
    restart: unless-stopped

  postgres:
    image: postgres:15
    command: postgres -c shared_buffers=1GB
    environment:
      POSTGRES_USER: scoregate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["ledger:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U scoregate
      interval: 2s
      retries: 30
    restart: unless-stopped

  # It needs no volume, since boards are rebuilt from the ledger.
  redis:
    image: redis:7
    command: ["redis-server", "--save", "", "--maxmemory-policy", "noeviction"]
    restart: unless-stopped

configs:
  scoregate: { file: ../scoregate.toml }

volumes:
  ledger:
