# For a host without a GPU: docker compose -f docker-compose.yml -f docker-compose.cpu.yml up
services:
  worker:
    image: bisegmamba-worker-cpu
    build: { target: worker-cpu }
    pull_policy: build
    deploy: !reset null
  train:
    image: bisegmamba-train-cpu
    build: { target: worker-cpu }
    pull_policy: build
    deploy: !reset null
