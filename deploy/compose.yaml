# bacs on PostgreSQL, behind a proxy that ends TLS. docs/operations.md has the steps.
name: bacs

services:
  bacs:
    build: { context: .., dockerfile: deploy/Dockerfile }
    init: true
    restart: unless-stopped
    stop_grace_period: 2m
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    # Its bacs.toml says database = "postgresql://bacs@postgres/bacs".
    volumes: ["./site:/site"]
    networks: [front, back]
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: bacs
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [back]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, bacs]
      interval: 5s

  proxy:
    image: caddy:2
    restart: unless-stopped
    environment:
      BACS_HOST: ${BACS_HOST:?Set it in deploy/.env}
    ports: ["443:443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    networks: [front]

networks:
  front:
  back: { internal: true }

volumes:
  database:
  certificates:
