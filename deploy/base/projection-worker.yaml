apiVersion: apps/v1
kind: Deployment
metadata:
  name: projection-worker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: treering
      app.kubernetes.io/component: projection-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: treering
        app.kubernetes.io/component: projection-worker
    spec:
      containers:
        - name: treering
          args:
            - projection-worker
            - --listen=0.0.0.0:7411
            - --command-address=command-service:7410
          ports:
            - name: grpc
              containerPort: 7411
          env:
            - name: TREERING_TOKEN_FILE
              value: /etc/treering/worker/token
          volumeMounts:
            - name: worker-token
              mountPath: /etc/treering/worker
              readOnly: true
      volumes:
        - name: worker-token
          secret:
            secretName: treering-worker-token
            defaultMode: 0440
---
apiVersion: v1
kind: Service
metadata:
  name: projection-worker
spec:
  selector:
    app.kubernetes.io/name: treering
    app.kubernetes.io/component: projection-worker
  ports:
    - name: grpc
      port: 7411
      targetPort: grpc
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: projection-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: treering
      app.kubernetes.io/component: projection-worker
