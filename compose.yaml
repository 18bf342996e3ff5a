# segue, Postgres, Redis, Prometheus and Grafana on a laptop. docs/kubernetes.md shows how to write .env.
name: segue

services:
  segue:
    build: .
    image: segue:local
    command: [serve, --config, /etc/segue/segue.yaml]
    env_file: .env  # for the providers' keys
    environment:
      SEGUE_API_KEY: ${SEGUE_API_KEY:?Set it in .env}
      SEGUE_METRICS_KEY: ${SEGUE_METRICS_KEY:?Set it in .env}
      SEGUE_DATABASE_URL: postgresql://segue:${POSTGRES_PASSWORD:?Set it in .env}@postgres:5432/segue
      SEGUE_REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
    volumes:
      - ./k8s/base/segue.yaml:/etc/segue/segue.yaml:ro
    ports: ["127.0.0.1:7340:7340", "127.0.0.1:7341:7341"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:7341/readyz')"]
      interval: 10s
    init: true
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: segue
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, segue]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7.4-alpine
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}", --save, ""]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    configs:
      - {source: prometheus, target: /etc/prometheus/prometheus.yml}
    volumes:
      - ./k8s/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    volumes:
      - ./k8s/monitoring/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/segue.yaml:ro
      - ./k8s/monitoring/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/segue.yaml:ro
      - ./k8s/monitoring/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

configs:
  prometheus:
    content: |
      global: {scrape_interval: 15s, evaluation_interval: 15s}
      rule_files: [alerts.yaml]
      scrape_configs:
        - job_name: segue
          authorization: {credentials: "${SEGUE_METRICS_KEY}"}
          static_configs:
            - {targets: ["segue:7341"], labels: {component: all}}

volumes:
  postgres:
  prometheus:
