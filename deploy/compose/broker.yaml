# yaml-language-server: $schema=../../config/broker.schema.json

embedders:
  minilm:
    type: tei
    url: ${EMBED_URL:-http://embedder}
    model: sentence-transformers/all-MiniLM-L6-v2

backends:
  keyword:
    type: opensearch
    url: ${OPENSEARCH_URL:-http://opensearch:9200}
    index: ${INDEX_NAME:-articles}
    search_fields: [title^2, text]
  semantic:
    type: qdrant
    url: ${QDRANT_URL:-http://qdrant:6333}
    collection: ${INDEX_NAME:-articles}
    embedder: minilm

scope:
  required: [tenant]

server:
  behind_gateway: true
  scope_headers: {tenant: X-Tenant-Id}
