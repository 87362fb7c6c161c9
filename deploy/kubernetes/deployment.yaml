apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      containers:
        - name: app
          image: app
          env:
            - {name: BROKER_URL, value: "http://127.0.0.1:8080"}
            - name: BROKER_API_KEY
              valueFrom:
                secretKeyRef: {name: search-broker, key: api-key}
      initContainers:
        # A native sidecar (Kubernetes 1.29+): it starts before the app and stops after it.
        - name: search-broker
          restartPolicy: Always
          image: search-broker
          args: [serve, -c, /etc/search-broker/broker.yaml]
          env:
            - name: BROKER_API_KEY
              valueFrom:
                secretKeyRef: {name: search-broker, key: api-key}
          ports:
            - {name: broker, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: broker}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: broker}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: broker}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 160Mi}
            # One worker uses one core. A lower limit would stall searches at every burst.
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: search-broker, mountPath: /etc/search-broker, readOnly: true}
            - {name: search-broker-tmp, mountPath: /tmp}  # several workers keep metrics here
      volumes:
        - name: search-broker
          configMap: {name: search-broker}
        - name: search-broker-tmp
          emptyDir: {sizeLimit: 64Mi}
