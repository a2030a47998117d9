name: penchant

x-penchant: &penchant
  build:
    context: .
    args:
      EXTRAS: ${PENCHANT_EXTRAS:-}
  init: true
  restart: unless-stopped
  environment:
    PENCHANT_DATABASE_URL: postgresql://penchant@postgres/penchant
    # Outside the URL, a password may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:-penchant}
    PENCHANT_REDIS_URL: redis://redis
    PENCHANT_ADMIN_KEY:
    PENCHANT_API_KEY:
    PENCHANT_PUBLIC_KEY:
    PENCHANT_PUBLIC_ATTRIBUTES:
    PENCHANT_CORS_ORIGINS:
    PENCHANT_BROWSER_CALLS:
    PENCHANT_NEW_VISITORS:
    PENCHANT_TRUSTED_PROXIES:
    PENCHANT_AUTO_RETRAIN:
    PENCHANT_DEVICE:
    PENCHANT_TEXT_ENCODER:
    PENCHANT_EVENT_WEIGHTS:
    PENCHANT_LOG_LEVEL:
    PENCHANT_KEEP_DAYS:
    PENCHANT_MODEL_STORE:
    AWS_ENDPOINT_URL:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_DEFAULT_REGION:
  volumes:
    - models:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

x-worker: &worker
  <<: *penchant
  command: worker
  healthcheck:
    # Opens the database. Docker records what a check prints, so the keys go nowhere.
    test: [CMD-SHELL, penchant keys > /dev/null]
    interval: 60s
    timeout: 20s

services:
  api:
    <<: *penchant
    command: serve --host 0.0.0.0 --no-worker
    ports:
      - ${PENCHANT_LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args:
        COMPUTE: cu130
        EXTRAS: ${PENCHANT_EXTRAS:-}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: penchant
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-penchant}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, penchant]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s
      retries: 20

volumes:
  models:
  postgres:
