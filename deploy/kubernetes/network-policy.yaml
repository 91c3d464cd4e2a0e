# The metrics have no authentication, so only the namespace of Prometheus may reach the pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: streamclust
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: streamclust
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: metrics
