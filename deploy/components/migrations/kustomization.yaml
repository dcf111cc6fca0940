# Runs the content migrations in the ConfigMap treering-migrations, as the last step of a rollout.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - migrate.yaml
