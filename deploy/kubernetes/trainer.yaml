apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamclust-trainer
spec:
  # A second trainer would only repeat the first one's work.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/component: trainer
  template:
    metadata:
      labels:
        app.kubernetes.io/component: trainer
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
        - name: trainer
          image: streamclust
          args: [retrain, --config, /etc/streamclust/streamclust.toml]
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
              containerPort: 9465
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
            requests: { cpu: 500m, memory: 1Gi }
            # Room for fit_megabytes, so that the trainer ends a fit before the kernel ends the pod.
            limits: { cpu: "2", memory: 3Gi }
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
