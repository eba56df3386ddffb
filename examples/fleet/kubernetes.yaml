# Gateways and workers, for a PostgreSQL that you already run. Change the image, the database's address and the host
# name, and put an Ingress with TLS in front of the service. First:
#   kubectl create configmap latigo --from-file=config.toml --from-file=fleet.toml
#   kubectl create secret generic latigo-database --from-file=password --from-file=ca.pem
#   kubectl create secret generic latigo-model --from-file=OPENAI_API_KEY
apiVersion: v1
kind: Service
metadata: { name: latigo }
spec:
  selector: { app: latigo-gateway }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: latigo-gateway }
spec:
  replicas: 2
  selector: { matchLabels: { app: latigo-gateway } }
  template:
    metadata:
      labels: { app: latigo-gateway }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: gateway
          image: registry.example.com/latigo
          args:
            - serve
            - --host=0.0.0.0
            - --allow-host=latigo.example.com
            - --database=postgres://latigo@postgres.example.com/latigo
            - --database-password-file=/run/secrets/database/password
            - --database-ca=/run/secrets/database/ca.pem
            - --monitor=0.0.0.0:9464
          ports: [{ name: http, containerPort: 4580 }, { name: monitor, containerPort: 9464 }]
          livenessProbe: { httpGet: { path: /healthz, port: monitor } }
          readinessProbe: { httpGet: { path: /readyz, port: monitor } }
          resources: { requests: { cpu: 100m, memory: 128Mi } }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: config, mountPath: /var/lib/latigo/home/config.toml, subPath: config.toml }
            - { name: config, mountPath: /var/lib/latigo/home/fleet.toml, subPath: fleet.toml }
            - { name: database, mountPath: /run/secrets/database, readOnly: true }
      volumes:
        - { name: config, configMap: { name: latigo } }
        - { name: database, secret: { secretName: latigo-database, defaultMode: 0440 } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: latigo-worker }
spec:
  replicas: 3
  selector: { matchLabels: { app: latigo-worker } }
  template:
    metadata:
      labels: { app: latigo-worker }
    spec:
      automountServiceAccountToken: false
      # The pod's first process then reaps what tasks leave behind.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 330
      securityContext: { runAsNonRoot: true, fsGroup: 10001, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: worker
          image: registry.example.com/latigo
          args:
            - worker
            - --database=postgres://latigo@postgres.example.com/latigo
            - --database-password-file=/run/secrets/database/password
            - --database-ca=/run/secrets/database/ca.pem
            - --monitor=0.0.0.0:9464
            - --workspaces=/var/lib/latigo/workspaces
            - --drain-timeout=300
          envFrom: [{ secretRef: { name: latigo-model } }]
          ports: [{ name: monitor, containerPort: 9464 }]
          livenessProbe: { httpGet: { path: /healthz, port: monitor } }
          readinessProbe: { httpGet: { path: /readyz, port: monitor } }
          resources: { requests: { cpu: "2", memory: 4Gi }, limits: { memory: 8Gi } }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: config, mountPath: /var/lib/latigo/home/config.toml, subPath: config.toml }
            - { name: config, mountPath: /var/lib/latigo/home/fleet.toml, subPath: fleet.toml }
            - { name: database, mountPath: /run/secrets/database, readOnly: true }
            - { name: workspaces, mountPath: /var/lib/latigo/workspaces }
      volumes:
        - { name: config, configMap: { name: latigo } }
        - { name: database, secret: { secretName: latigo-database, defaultMode: 0440 } }
        - { name: workspaces, emptyDir: {} }
