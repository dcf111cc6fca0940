# One of each service, and a single PostgreSQL without backups.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: treering-trial

resources:
  - ../../base
  - postgres.yaml

components:
  - ../../components/namespace
