# Workers and a trainer for one topic, on a Kafka that you already have. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: streamclust
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/name: streamclust
      # Becomes the `stream` label of the metrics.
      app.kubernetes.io/instance: sensors
images:
  - name: streamclust
    newName: registry.example.com/streamclust
    newTag: 0.1.0
resources:
  - namespace.yaml
  - worker.yaml
  - trainer.yaml
  - network-policy.yaml
# Its name ends in a hash, so a change of settings rolls the pods.
configMapGenerator:
  - name: streamclust
    files: [streamclust.toml]
