# A whole stack on one machine, with sample articles for the tenants acme and globex:
#
#   export ACME_PASSWORD=$(openssl rand -hex 16) GLOBEX_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/compose/compose.yaml up --build --detach
#   curl -u "acme:$ACME_PASSWORD" 'localhost:8000/v1/search?q=refund'
#
# Only the gateway authenticates, so publish no other port.

name: search-broker

x-search-broker: &search-broker
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  volumes: [".:/etc/search-broker:ro"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-broker: &broker
  <<: *search-broker
  restart: unless-stopped
  depends_on:
    load: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 5s

services:
  gateway:
    image: nginxinc/nginx-unprivileged:1.28-alpine
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["../nginx/gateway.conf:/etc/nginx/conf.d/default.conf:ro"]
    configs: [{source: tenants, target: /etc/nginx/tenants.htpasswd}]
    restart: unless-stopped
    depends_on:
      # nginx looks their addresses up once, when it starts.
      broker-1: {condition: service_healthy, restart: true}
      broker-2: {condition: service_healthy, restart: true}

  broker-1: *broker
  broker-2: *broker

  load:
    <<: *search-broker
    command: [index, -c, /etc/search-broker/broker.yaml, /etc/search-broker/articles.jsonl]
    depends_on:
      opensearch: {condition: service_healthy}
      qdrant: {condition: service_healthy}
      embedder: {condition: service_healthy}

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    environment:
      discovery.type: single-node
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms768m -Xmx768m
    volumes: ["opensearch:/usr/share/opensearch/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      start_period: 3m

  qdrant:
    image: qdrant/qdrant:v1.19.0
    environment: {QDRANT__TELEMETRY_DISABLED: "true"}
    volumes: ["qdrant:/qdrant/storage"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/6333"]  # the image has no curl
      interval: 5s
      start_period: 1m

  embedder:
    image: ghcr.io/huggingface/text-embeddings-inference:cpu-1.8
    platform: linux/amd64
    command: [--model-id, sentence-transformers/all-MiniLM-L6-v2]
    volumes: ["models:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:80/health"]
      interval: 5s
      start_period: 10m  # the first start downloads the model

configs:
  tenants:
    content: |
      acme:{PLAIN}${ACME_PASSWORD:?choose a password for the tenant acme}
      globex:{PLAIN}${GLOBEX_PASSWORD:?choose a password for the tenant globex}

volumes:
  opensearch:
  qdrant:
  models:
