# HTTP and JSON on port 7420 of both Services, for the same clients as gRPC.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: treering-environment
    behavior: merge
    literals:
      - TREERING_HTTP_LISTEN=0.0.0.0:7420
      # Set it again in your overlay to add the name of an Ingress or a CDN.
      - TREERING_HTTP_ALLOW_HOST=command-service,projection-worker,*.svc,*.svc.cluster.local

patches:
  - target:
      kind: Deployment
      name: command-service|projection-worker
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/ports/-
        value: {name: http, containerPort: 7420}
  - target:
      kind: Service
      name: command-service|projection-worker
    patch: |
      - op: add
        path: /spec/ports/-
        value: {name: http, port: 7420, targetPort: http}
  - target:
      kind: NetworkPolicy
      name: treering
    patch: |
      - op: add
        path: /spec/ingress/0/ports/-
        value: {port: 7420}
