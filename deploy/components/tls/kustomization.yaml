# TLS for both services, from the Secret treering-tls with tls.crt, tls.key and ca.crt.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: treering-environment
    behavior: merge
    literals:
      - TREERING_TLS_CERT_FILE=/etc/treering/tls/tls.crt
      - TREERING_TLS_KEY_FILE=/etc/treering/tls/tls.key
      - TREERING_CA_FILE=/etc/treering/tls/ca.crt

patches:
  - path: certificate-volume.yaml
    target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=treering
