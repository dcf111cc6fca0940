# The production overlay with TLS, HTTP, your configuration, code and migrations. Copy it to begin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: treering-site

resources:
  - ../production

components:
  - ../../components/tls
  - ../../components/http
  - ../../components/migrations

configMapGenerator:
  - name: treering-config
    behavior: replace
    files:
      - config/treering.yaml
      - config/NodeTypes.yaml
      - config/announcing.py
  - name: treering-migrations
    files:
      - migrations/Version20310504093000.yaml
