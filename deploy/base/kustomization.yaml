apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - command-service.yaml
  - projection-worker.yaml
  - network-policy.yaml

# What the two Deployments have in common.
patches:
  - path: service-pod.yaml
    target:
      kind: Deployment

labels:
  - pairs:
      app.kubernetes.io/name: treering

# Their names end in a hash of their content, so a change restarts the pods one by one.
configMapGenerator:
  - name: treering-config
    files:
      - config/treering.yaml
      - config/NodeTypes.yaml
  - name: treering-environment
    literals:
      - TREERING_CONFIG=/etc/treering/config/treering.yaml
      - TREERING_TOKENS_FILE=/etc/treering/tokens/tokens.yaml
      - TREERING_HEALTH_LISTEN=0.0.0.0:7412
      - TREERING_METRICS_LISTEN=0.0.0.0:7413
      # Keeps serving until the Service has stopped sending new connections here.
      - TREERING_DRAIN_SECONDS=5
      - TREERING_LOG_LEVEL=info
