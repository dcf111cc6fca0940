# A namespace of Treering's own. The overlay's `namespace` renames it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - namespace.yaml
