# yaml-language-server: $schema=broker.schema.json
# Hybrid search on one Qdrant collection that has a dense and a sparse named vector.

x-collection: &collection
  type: qdrant
  url: ${QDRANT_URL:-http://localhost:6333}
  collection: docs
  hedge: true  # ask again when a call is slower than usual

embedders:
  e5:
    type: tei
    url: ${EMBED_URL:-http://localhost:8080}
    query_prefix: "query: "
    document_prefix: "passage: "

backends:
  keyword:
    <<: *collection
    vector_name: bm25
    text_model: qdrant/bm25
  semantic:
    <<: *collection
    vector_name: dense
    embedder: e5
