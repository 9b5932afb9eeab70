apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - scaling.yaml
  - bridge.yaml
images:
  # Point this at your registry: kustomize edit set image langid=REGISTRY/langid:TAG
  - name: langid
    newTag: 0.3.0
