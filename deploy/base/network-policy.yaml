# Only incoming traffic is limited: the database, hooks, webhooks and purgers may be anywhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: treering
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: treering
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [command-service, projection-worker]
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: treering
              app.kubernetes.io/component: projection-worker
        - podSelector:
            matchLabels:
              treering-client: "true"
        - namespaceSelector:
            matchLabels:
              treering-client: "true"
      ports:
        - port: 7410
        - port: 7411
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 7413
