# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against its documented requests and replies.
# Elasticsearch takes the same keyword query as OpenSearch. Its knn query has k from 8.15 on.

embedders:
  model: {type: tei, url: "${EMBED_URL:-http://localhost:8081}"}

backends:
  keyword:
    type: opensearch
    url: ${ELASTICSEARCH_URL:-http://localhost:9200}
    api_key: ${ELASTICSEARCH_KEY}
    index: docs
    search_fields: [title^2, text]
  semantic:
    type: opensearch
    url: ${ELASTICSEARCH_URL:-http://localhost:9200}
    api_key: ${ELASTICSEARCH_KEY}
    index: docs
    embedder: model
    query:
      knn: {field: embedding, query_vector: "{vector}", k: "{limit}"}
