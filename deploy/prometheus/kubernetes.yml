# For a Prometheus in the cluster, whose service account may list and watch pods. Debian's build
# cannot read this file. With the Prometheus Operator, use ../kubernetes/podmonitor.yaml instead.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - rules.yml
scrape_configs:
  - job_name: langid
    # Not the Service's DNS name: it drops a pod that is not ready, just when an alert is due.
    kubernetes_sd_configs:
      - role: pod
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app
          - __meta_kubernetes_pod_container_port_name
          - __meta_kubernetes_pod_phase
        regex: langid(-bridge)?;metrics;Running
      # The rules and the dashboard expect the jobs langid and langid-bridge.
      - {source_labels: [__meta_kubernetes_pod_label_app], target_label: job}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
