apiVersion: apps/v1
kind: Deployment
metadata:
  name: either-service
spec:
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: treering
          # Counts only the pods of this service and this revision.
          matchLabelKeys: [pod-template-hash]
