apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamclust-worker
spec:
  # Workers beyond the number of the input's partitions wait as spares.
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      automountServiceAccountToken: false
      # A Service's variables could begin with STREAMCLUST_, and pass for settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: streamclust
          args: [run, --config, /etc/streamclust/streamclust.toml]
          env:
            - name: STREAMCLUST_SASL_USERNAME
              valueFrom:
                secretKeyRef:
                  name: streamclust-kafka
                  key: username
            # OpenBLAS counts the node's cores, not the pod's.
            - name: OPENBLAS_NUM_THREADS
              value: "1"
          ports:
            - name: metrics
              containerPort: 9464
          # Five minutes, since on a new kind of CPU the worker compiles before it listens.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 768Mi }
            limits: { cpu: "2", memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: settings, mountPath: /etc/streamclust, readOnly: true }
            - { name: kafka, mountPath: /run/secrets/kafka, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: settings
          configMap:
            name: streamclust
        - name: kafka
          secret:
            secretName: streamclust-kafka
            defaultMode: 0440
        - name: scratch
          emptyDir:
            sizeLimit: 256Mi
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamclust-worker
spec:
  maxUnavailable: 1
  # When Kafka is away no worker is ready, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
