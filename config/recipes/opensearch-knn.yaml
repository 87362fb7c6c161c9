# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against its documented requests and replies.
# Filters go inside the knn clause, which needs a knn_vector field on the lucene or faiss engine.

embedders:
  model: {type: tei, url: "${EMBED_URL:-http://localhost:8081}"}

backends:
  keyword:
    type: opensearch
    url: ${OPENSEARCH_URL:-http://localhost:9200}
    index: docs
    search_fields: [title^2, text]
  semantic:
    type: opensearch
    url: ${OPENSEARCH_URL:-http://localhost:9200}
    index: docs
    embedder: model
    vector_field: embedding    # may be left out if the index has only one
