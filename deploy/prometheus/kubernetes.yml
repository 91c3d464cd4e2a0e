# Finds the pods of deploy/kubernetes. Add these to your own Prometheus, which must be allowed to
# list and watch pods.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamclust
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=streamclust
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_phase]
        regex: Succeeded|Failed
        action: drop
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        target_label: job
        replacement: streamclust-$1
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance]
        target_label: stream
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
