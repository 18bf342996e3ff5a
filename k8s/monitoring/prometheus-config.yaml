global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: segue
    # The ingress reaches the same port, and metrics show every tenant's spend, so they take a key.
    authorization: {credentials_file: /etc/segue/metrics_key}
    kubernetes_sd_configs:
      - role: pod
        namespaces: {own_namespace: true}
        selectors: [{role: pod, label: app.kubernetes.io/name=segue}]
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: http}
      - {action: drop, source_labels: [__meta_kubernetes_pod_phase], regex: Succeeded|Failed}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
      - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], target_label: component}
