apiVersion: apps/v1
kind: Deployment
metadata:
  name: either-service
spec:
  template:
    spec:
      containers:
        - name: treering
          volumeMounts:
            - name: tls
              mountPath: /etc/treering/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: treering-tls
            defaultMode: 0440
