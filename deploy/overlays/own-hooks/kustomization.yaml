# The production overlay with TLS, your configuration and your code. Copy this folder to begin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: treering-site

resources:
  - ../production

components:
  - ../../components/tls

configMapGenerator:
  - name: treering-config
    behavior: replace
    files:
      - config/treering.yaml
      - config/NodeTypes.yaml
      - config/announcing.py
