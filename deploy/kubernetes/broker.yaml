# yaml-language-server: $schema=../../config/broker.schema.json

embedders:
  minilm: {type: tei, url: "http://embedder"}

backends:
  keyword: {type: opensearch, url: "http://opensearch:9200", index: docs}
  semantic: {type: qdrant, url: "http://qdrant:6333", collection: docs, embedder: minilm}

server:
  # The kubelet and Prometheus come to the pod's address. So can other pods: hence the key.
  host: 0.0.0.0
  api_keys: ["${BROKER_API_KEY}"]
  playground: false
