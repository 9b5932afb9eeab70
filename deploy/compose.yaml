# One machine. Every port is on loopback alone, which is why plaintext is allowed.
name: langid
services:
  langid:
    build: &build
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      LANGID_ALLOW_PLAINTEXT: "true"
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 35s
  bridge:
    profiles: [bridge]
    build: *build
    command: [bridge]
    # Published ports would hide the source of the media, which must match the sender's offer.
    network_mode: host
    environment:
      LANGID_SIPREC: ${LANGID_SIPREC:-127.0.0.1:5060}
      LANGID_SIPREC_ALLOW: ${LANGID_SIPREC_ALLOW:-}
      LANGID_WEBHOOK: ${LANGID_WEBHOOK:-}
      LANGID_WEBHOOK_SECRET: ${LANGID_WEBHOOK_SECRET:-}
      LANGID_SHORT_LIST_WEBHOOK: ${LANGID_SHORT_LIST_WEBHOOK:-}
      LANGID_CONFIRM: ${LANGID_CONFIRM:-}
      LANGID_METRICS: 127.0.0.1:9465
    depends_on: [langid]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 35s
  prometheus:
    image: prom/prometheus:v3.5.0
    # Only from the host's network can it reach the bridge's loopback port.
    network_mode: host
    extra_hosts: ["langid:127.0.0.1"]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped
  grafana:
    image: grafana/grafana:12.1.0
    network_mode: host
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/langid.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/langid.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/langid.json:ro
    restart: unless-stopped
volumes:
  prometheus:
