# For Compose, and with other addresses for `make stack`.
# The alerts and the dashboard go by these two job names, and tell services apart by `stream`.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamclust-worker
    static_configs:
      - targets: ["worker:9464"]
        labels: { stream: sensors }
  - job_name: streamclust-trainer
    static_configs:
      - targets: ["trainer:9465"]
        labels: { stream: sensors }
