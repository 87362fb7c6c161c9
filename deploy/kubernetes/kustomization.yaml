#   kubectl create secret generic search-broker --from-literal=api-key=$(openssl rand -hex 16)
#   kubectl apply -k deploy/kubernetes

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml]

configMapGenerator:
  - name: search-broker
    files: [broker.yaml]

# Set both to images in your own registry.
images:
  - {name: app, newName: registry.example.com/app, newTag: "1.0"}
  - {name: search-broker, newName: registry.example.com/search-broker, newTag: 0.1.0}
