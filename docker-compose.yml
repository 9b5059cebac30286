# `docker compose up` serves http://127.0.0.1:8000 on GPU 0. See docs/deployment.md.
name: bisegmamba

x-settings: &settings
  BISEGMAMBA_BROKER_URL: redis://redis:6379/0
  # A setting without a value is taken from the shell or from .env, if it is there.
  BISEGMAMBA_DEFAULT_MODEL:
  BISEGMAMBA_EXHAUSTIVE:
  BISEGMAMBA_SCAN_BACKEND:
  BISEGMAMBA_JOBS_AT_ONCE:
  BISEGMAMBA_HEARTBEAT_TIMEOUT_S:
  BISEGMAMBA_STALL_TIMEOUT_S:

x-confined: &confined
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [inside]
  logging:
    driver: local # rotates, unlike the default

x-worker-image: &worker-image
  <<: *confined
  build: { context: ., dockerfile: docker/Dockerfile, target: worker }

x-worker: &worker
  <<: *worker-image
  environment: *settings
  volumes:
    - data:/data
    - ${BISEGMAMBA_MODELS:-models}:/models:ro
    - cache:/cache
  depends_on:
    redis: { condition: service_healthy }
  restart: unless-stopped
  healthcheck:
    test: [CMD, python, -m, worker.health]
    interval: 15s
    timeout: 10s
    start_period: 5m # the first start compiles kernels

x-gpu: &gpu
  driver: nvidia
  capabilities: [gpu]

services:
  gateway:
    <<: *confined
    build: { context: ., dockerfile: docker/Dockerfile, target: gateway }
    ports:
      - ${BISEGMAMBA_PUBLISH:-127.0.0.1}:${BISEGMAMBA_PORT:-8000}:8000
    environment:
      <<: *settings
      # The same address as in `ports`: on any but loopback, the gateway insists on a key.
      BISEGMAMBA_CONTAINER_PUBLISHED_ON: ${BISEGMAMBA_PUBLISH:-127.0.0.1}
      BISEGMAMBA_API_KEY:
      BISEGMAMBA_DEMO:
      BISEGMAMBA_MAX_QUEUED:
      BISEGMAMBA_MAX_UPLOAD:
      BISEGMAMBA_MIN_FREE:
      BISEGMAMBA_UPLOAD_TIMEOUT_S:
      BISEGMAMBA_RETENTION_DAYS:
    volumes:
      - data:/data
      - ${BISEGMAMBA_MODELS:-models}:/models:ro
    networks: [inside, default]
    depends_on:
      redis: { condition: service_healthy }
    restart: unless-stopped
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/health/live", trust_env=False).raise_for_status()
      interval: 15s
      timeout: 10s
      start_period: 30s

  worker:
    <<: *worker
    deploy: { resources: { reservations: { devices: [{ <<: *gpu, device_ids: ["0"] }] } } }

  # One worker for each further GPU: `docker compose --profile 2-gpus up`.
  worker-1:
    <<: *worker
    profiles: [2-gpus, 4-gpus]
    deploy: { resources: { reservations: { devices: [{ <<: *gpu, device_ids: ["1"] }] } } }
  worker-2:
    <<: *worker
    profiles: [4-gpus]
    deploy: { resources: { reservations: { devices: [{ <<: *gpu, device_ids: ["2"] }] } } }
  worker-3:
    <<: *worker
    profiles: [4-gpus]
    deploy: { resources: { reservations: { devices: [{ <<: *gpu, device_ids: ["3"] }] } } }

  redis:
    <<: *confined
    image: redis:7.2-alpine
    user: redis
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s

  # `docker compose run --rm train` trains ./dataset into the model `carotid`, which is then served.
  train:
    <<: *worker-image
    profiles: [train]
    entrypoint: [python, -m, model.train, /dataset]
    command: [--out, /models/carotid]
    volumes:
      - ${BISEGMAMBA_DATASET:-./dataset}:/dataset:ro
      - ${BISEGMAMBA_MODELS:-models}:/models
      - cache:/cache
    shm_size: 8gb
    deploy: { resources: { reservations: { devices: [{ <<: *gpu, device_ids: ["0"] }] } } }

networks:
  inside:
    internal: true # Redis and the workers have no route to or from the outside

volumes:
  data:
  models:
  cache:
  redis:
