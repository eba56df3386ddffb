# A fleet on one machine. Add a user and a repository to fleet.toml, and then, in this folder:
#   mkdir -m 700 secrets && openssl rand -hex 24 > secrets/database-password
#   OPENAI_API_KEY=... docker compose up --build
x-latigo: &latigo
  image: latigo
  build: { context: ../.., dockerfile: examples/fleet/Dockerfile }
  init: true
  restart: unless-stopped
  secrets: [database-password]
  volumes:
    - ./config.toml:/var/lib/latigo/home/config.toml:ro
    - ./fleet.toml:/var/lib/latigo/home/fleet.toml:ro
  depends_on:
    postgres: { condition: service_healthy }
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:9464/readyz"]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: latigo
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, latigo]
      interval: 2s

  # TLS to the database is off only because this network does not leave the machine.
  gateway:
    <<: *latigo
    ports: ["127.0.0.1:4580:4580"]
    command:
      - serve
      - --host=0.0.0.0
      - --database=postgres://latigo@postgres/latigo?sslmode=disable
      - --database-password-file=/run/secrets/database-password
      - --monitor=127.0.0.1:9464

  worker:
    <<: *latigo
    deploy: { replicas: 3 }
    stop_grace_period: 5m30s
    environment: [OPENAI_API_KEY]
    command:
      - worker
      - --database=postgres://latigo@postgres/latigo?sslmode=disable
      - --database-password-file=/run/secrets/database-password
      - --monitor=127.0.0.1:9464
      - --workspaces=/var/lib/latigo/workspaces
      - --drain-timeout=300

secrets:
  database-password: { file: secrets/database-password }

volumes:
  database:
