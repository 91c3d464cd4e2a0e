# The whole service on a simulated plant. See docs/deploy.md.
#
#   echo "GRAFANA_PASSWORD=$(openssl rand -hex 16)" > deploy/.env
#   docker compose --file deploy/compose.yaml up --build
name: streamclust

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-environment: &environment
  STREAMCLUST_BOOTSTRAP_SERVERS: kafka:19092
  STREAMCLUST_LOG_FORMAT: ${STREAMCLUST_LOG_FORMAT:-text}

x-streamclust: &streamclust
  <<: *confined
  # With no name for the image, each service gets its own, and all but the first come from cache.
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: *environment
  init: true
  read_only: true
  tmpfs: ["/tmp:size=256m,mode=1777"]
  stop_grace_period: 45s
  depends_on:
    topic:
      condition: service_completed_successfully

x-healthcheck: &healthcheck
  interval: 10s
  timeout: 5s
  start_period: 5m

services:
  kafka:
    <<: *confined
    image: apache/kafka:4.3.1
    environment:
      CLUSTER_ID: streamclust-local-nodeA
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: "24"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      # For one node. deploy/kafka/start says why the shutdown is not controlled.
      KAFKA_CONTROLLED_SHUTDOWN_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: "1"
      KAFKA_HEAP_OPTS: -Xmx512m
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    mem_limit: 1g
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 3s

  topic:
    <<: *streamclust
    entrypoint: &feeder
      - sh
      - /opt/streamclust/image/entrypoint.sh
      - python
      - /opt/streamclust/plant/feeder.py
    command: [/opt/streamclust/plant/streamclust.toml, --create-only]
    restart: "no"
    mem_limit: 1g
    depends_on:
      kafka:
        condition: service_healthy

  feeder:
    <<: *streamclust
    entrypoint: *feeder
    command: [/opt/streamclust/plant/streamclust.toml]
    mem_limit: 1g

  worker:
    <<: *streamclust
    command: [run, --config, /opt/streamclust/plant/streamclust.toml]
    environment:
      <<: *environment
      # Without a token the status page cannot be reached from outside the container.
      STREAMCLUST_PAGE_TOKEN: ${STREAMCLUST_PAGE_TOKEN:-}
    ports: ["127.0.0.1:9464:9464"]
    mem_limit: 1536m
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, /opt/streamclust/image/probe.py, "9464"]

  trainer:
    <<: *streamclust
    command: [retrain, --config, /opt/streamclust/plant/streamclust.toml]
    mem_limit: 3g
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, /opt/streamclust/image/probe.py, "9465"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    read_only: true
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    mem_limit: 512m

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one, and put it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamclust.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/streamclust.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/streamclust.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/streamclust.json:ro
      - grafana:/var/lib/grafana
    mem_limit: 512m

volumes:
  kafka:
  prometheus:
  grafana:
