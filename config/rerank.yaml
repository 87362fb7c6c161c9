# yaml-language-server: $schema=broker.schema.json
# hybrid.yaml, with a cross-encoder that reorders the best fused hits. See docs/ranking.md.

timeout: 3s  # the reranker has whatever the backends leave of this

embedders:
  minilm:
    type: tei
    url: ${EMBED_URL:-http://localhost:8080}

backends:
  keyword:
    type: opensearch
    url: ${OPENSEARCH_URL:-http://localhost:9200}
    index: docs
    search_fields: [title, text]
    timeout: 1s  # so that a slow backend cannot use up the reranker's time
  semantic:
    type: qdrant
    url: ${QDRANT_URL:-http://localhost:6333}
    collection: docs
    embedder: minilm
    id_field: doc_id  # the payload field that holds OpenSearch's _id
    timeout: 1s

rerank:
  type: local  # ms-marco-MiniLM-L6-v2 in this process; or tei, cohere or voyage, with `url`
  window: 20  # the cost grows with this
  fields: [title, text]
