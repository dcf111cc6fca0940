# Two of each service, on the database that the Secret treering-database names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: treering

resources:
  - ../../base

components:
  - ../../components/namespace

replicas:
  - name: command-service
    count: 2
  - name: projection-worker
    count: 2

patches:
  - path: spread.yaml
    target:
      kind: Deployment
