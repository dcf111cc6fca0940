# Never runs by itself. It is the template of the Job that `make deploy` starts once both services
# have the new model; a Job among the manifests would start too early, and could not be changed.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: migrate
  labels:
    app.kubernetes.io/name: treering
spec:
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      # A migration lands whole or not at all, so it is safe to try again.
      backoffLimit: 2
      ttlSecondsAfterFinished: 86400
      template:
        metadata:
          labels:
            app.kubernetes.io/component: migrate
            treering-client: "true"
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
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
              args: [migrate, /etc/treering/migrations]
              envFrom:
                - configMapRef:
                    name: treering-environment
              env:
                - name: TREERING_COMMAND_ADDRESS
                  value: command-service:7410
                - name: TREERING_WORKER_ADDRESS
                  value: projection-worker:7411
                - name: TREERING_TOKEN_FILE
                  value: /etc/treering/migration-token/token
              resources:
                requests:
                  cpu: 500m
                  memory: 300Mi
                limits:
                  memory: 1Gi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:
                - name: migrations
                  mountPath: /etc/treering/migrations
                  readOnly: true
                - name: token
                  mountPath: /etc/treering/migration-token
                  readOnly: true
                - name: authority
                  mountPath: /etc/treering/tls
                  readOnly: true
                - name: tmp
                  mountPath: /tmp
          volumes:
            - name: migrations
              configMap:
                name: treering-migrations
            - name: token
              secret:
                secretName: treering-migration-token
                defaultMode: 0440
            # With the component tls. The services' key stays out.
            - name: authority
              secret:
                secretName: treering-tls
                optional: true
                items: [{key: ca.crt, path: ca.crt}]
            # The commands of later steps are spooled here.
            - name: tmp
              emptyDir: {}
