global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - rules.yml
scrape_configs:
  - job_name: langid
    static_configs:
      - targets: ["langid:9464"]
  # Where no bridge runs this target stays down, and no alert fires for it.
  - job_name: langid-bridge
    static_configs:
      - targets: ["127.0.0.1:9465"]
