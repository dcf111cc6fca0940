apiVersion: apps/v1
kind: Deployment
metadata:
  name: command-service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: treering
      app.kubernetes.io/component: command-service
  template:
    metadata:
      labels:
        app.kubernetes.io/name: treering
        app.kubernetes.io/component: command-service
    spec:
      containers:
        - name: treering
          args:
            - command-service
            - --listen=0.0.0.0:7410
          ports:
            - name: grpc
              containerPort: 7410
---
apiVersion: v1
kind: Service
metadata:
  name: command-service
spec:
  selector:
    app.kubernetes.io/name: treering
    app.kubernetes.io/component: command-service
  ports:
    - name: grpc
      port: 7410
      targetPort: grpc
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: command-service
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: treering
      app.kubernetes.io/component: command-service
