# yaml-language-server: $schema=../broker.schema.json
# Run on a real server, Chroma 1.5, outside CI.
# CHROMA_COLLECTION is the collection's UUID, not its name: `collection.id` in Chroma's client.
# The embedder must be the model that made the collection's vectors.

embedders:
  model: {type: tei, url: "${EMBED_URL:-http://localhost:8081}"}

backends:
  chroma:
    type: http
    url: ${CHROMA_URL:-http://localhost:8000}/api/v2/tenants/default_tenant/databases/default_database/collections/${CHROMA_COLLECTION}/query
    embedder: model
    body:
      query_embeddings: ["{vector}"]
      n_results: "{limit}"
      include: [documents, metadatas, distances]
    filters: verify
    reply:
      hits:
        id: ids[0]
        score: distances[0]
        fields: metadatas[0]
        fields.text: documents[0]
      scores_are_distances: true
