# Put the four variables marked ":?" in a file named .env. See docs/deployment.md.
x-studio: &studio
  build: .
  restart: unless-stopped
  stop_grace_period: 60s # Longer than a connector's time limit, so that calls in flight finish.
  env_file: .env # Any other setting can go there too.
  environment:
    STUDIO_URL: ${STUDIO_URL:?}
    STUDIO_SECRET_KEY: ${STUDIO_SECRET_KEY:?}
    STUDIO_ENCRYPTION_KEY: ${STUDIO_ENCRYPTION_KEY:?}
    DATABASE_URL: postgres://studio:${POSTGRES_PASSWORD:?}@postgres/studio
    REDIS_URL: redis://redis:6379/0
  volumes: ["files:/data"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *studio
    command: [web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 30s
  worker:
    <<: *studio
    command: [worker]
    deploy: {replicas: 2}
  scheduler:
    <<: *studio
    command: [scheduler]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: studio
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, studio]
      interval: 2s
      retries: 30
  redis:
    image: redis:8
    restart: unless-stopped
    command: [--save, ""] # It holds nothing that the rows do not.

volumes:
  database:
  files:
