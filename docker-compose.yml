# A Ray cluster on one machine, with the agents in containers. docs/guides/ray.md explains it.
#
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32) REPOSITORY=~/my-project OWNER=$(id -u):$(id -g)
#   docker compose up --detach --build --wait --scale worker=2
#   docker compose run --rm lanes run -j 8 --check 'make test'
name: lanes

x-node: &node
  build: .
  init: true
  shm_size: 256m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ray: &ray
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?Set it to a long random secret}
  RAY_USAGE_STATS_ENABLED: "0"
  RAY_worker_niceness: "0"

x-probe: &probe
  interval: 10s
  timeout: 10s
  start_period: 60s

services:
  head:
    <<: *node
    command: >-
      ray start --block --head --port 6379 --num-cpus 0 --object-store-memory 100000000
      --include-dashboard false --disable-usage-stats
    environment:
      <<: *ray
      # A node is given up after about 15 s of silence, not a minute.
      RAY_health_check_period_ms: "1000"
      RAY_health_check_timeout_ms: "4000"
      RAY_health_check_failure_threshold: "3"
    healthcheck:
      <<: *probe
      test: [CMD, ray, health-check, --address, "head:6379"]
    restart: unless-stopped

  worker:
    <<: *node
    command: >-
      ray start --block --address head:6379 --node-manager-port 6380 --num-cpus ${WORKER_LANES:-4}
      --object-store-memory 100000000
    environment:
      <<: *ray
      # Passed on where set. Only the workers have the agents' keys.
      ANTHROPIC_API_KEY:
      CLAUDE_CODE_OAUTH_TOKEN:
      CODEX_API_KEY:
      OPENAI_API_KEY:
      GEMINI_API_KEY:
    volumes:
      - /home/lanes/state # one for each worker: its mirrors and worktrees outlast a restart
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import socket; socket.create_connection((socket.gethostname(), 6380), 5)"]
    depends_on:
      head: { condition: service_healthy }
    restart: unless-stopped

  lanes:
    <<: *node
    profiles: [run]
    user: ${OWNER:-1000:1000}
    # Ray takes work only from one of its nodes, so this joins, with room for no lane.
    entrypoint:
      - sh
      - -c
      - >-
        ray start --address head:6379 --num-cpus 0 --object-store-memory 100000000 > /dev/null
        && exec lanes "$$@"
      - lanes
    command: [run]
    environment:
      <<: *ray
      LANES_RAY: head:6379
      GIT_AUTHOR_NAME:
      GIT_AUTHOR_EMAIL:
      GIT_COMMITTER_NAME:
      GIT_COMMITTER_EMAIL:
    volumes:
      - ${REPOSITORY:?Set it to the folder of your repository}:/repo
    working_dir: /repo
    stop_grace_period: 2m
    depends_on:
      worker: { condition: service_healthy }
