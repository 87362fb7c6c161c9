# yaml-language-server: $schema=broker.schema.json
# BM25 on OpenSearch and vector search on Qdrant, all on this machine. Start here.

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
    hedge: true  # ask again when a call is slower than usual
  semantic:
    type: qdrant
    url: ${QDRANT_URL:-http://localhost:6333}
    collection: docs
    embedder: minilm
    id_field: doc_id  # the payload field that holds OpenSearch's _id
    hedge: true
