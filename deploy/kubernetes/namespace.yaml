apiVersion: v1
kind: Namespace
metadata:
  name: streamclust
  labels:
    pod-security.kubernetes.io/enforce: restricted
