apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: postgres
      app.kubernetes.io/part-of: treering
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        # The image's user `postgres`.
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: postgres
          image: postgres:17
          env:
            - name: POSTGRES_USER
              value: treering
            - name: POSTGRES_DB
              value: treering
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: treering-database
                  key: password
            # Below the mount, because PostgreSQL must own its folder.
            - name: PGDATA
              value: /var/lib/postgresql/data/cluster
          ports:
            - name: postgres
              containerPort: 5432
          # Over TCP, since the image first runs a server for its setup on the socket alone.
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=treering]
            periodSeconds: 3
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 250m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/postgresql/data
            - name: socket
              mountPath: /var/run/postgresql
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: socket
          emptyDir: {}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector:
    app.kubernetes.io/name: postgres
    app.kubernetes.io/part-of: treering
  ports:
    - name: postgres
      port: 5432
      targetPort: postgres
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: postgres
      app.kubernetes.io/part-of: treering
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: treering
      ports:
        - port: 5432
