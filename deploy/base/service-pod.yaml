apiVersion: apps/v1
kind: Deployment
metadata:
  name: either-service
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Makes the pause container PID 1, which reaps what hooks' processes leave behind.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: treering
          image: treering:local
          envFrom:
            - configMapRef:
                name: treering-environment
            # For what webhooks, hooks and the trace collector need.
            - secretRef:
                name: treering-secret-environment
                optional: true
          env:
            - name: TREERING_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: treering-database
                  key: url
          ports:
            - name: health
              containerPort: 7412
            - name: metrics
              containerPort: 7413
          # Allows ten minutes for loading your code. Migrations hold up only readiness.
          startupProbe:
            grpc:
              port: 7412
              service: liveness
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            grpc:
              port: 7412
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          # Does not depend on the database, whose outage no restart would mend.
          livenessProbe:
            grpc:
              port: 7412
              service: liveness
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/treering/config
              readOnly: true
            - name: tokens
              mountPath: /etc/treering/tokens
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: config
          configMap:
            name: treering-config
        - name: tokens
          secret:
            secretName: treering-tokens
            defaultMode: 0440
        # An import is spooled here.
        - name: tmp
          emptyDir: {}
