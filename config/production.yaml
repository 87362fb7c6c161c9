# yaml-language-server: $schema=broker.schema.json
# Hosted services, with credentials from the environment and a deadline for each part.

timeout: 800ms

embedders:
  openai:
    type: openai
    url: https://api.openai.com/v1
    model: text-embedding-3-small
    api_key: ${OPENAI_API_KEY}
    timeout: 400ms

backends:
  keyword:
    type: opensearch
    url: ${OPENSEARCH_URL}
    index: docs
    search_fields: [title^2, text]
    username: ${OPENSEARCH_USERNAME}
    password: ${OPENSEARCH_PASSWORD}
    # ca_cert: certs/ca.pem       # a private authority, relative to this file
    # aws: {region: eu-west-1}    # SigV4, in place of the username and password
    role: required  # fail, rather than answer without it
    timeout: 500ms
    hedge: true  # ask again when a call is slower than usual
  semantic:
    type: qdrant
    url: ${QDRANT_URL}
    collection: docs
    api_key: ${QDRANT_API_KEY}
    embedder: openai
    id_field: doc_id
    params: {hnsw_ef: 128}
    hedge: true
