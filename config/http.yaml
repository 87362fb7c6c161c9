# yaml-language-server: $schema=broker.schema.json
# Any JSON search API is a backend: say what to send, and where the hits are in the reply.

backends:
  meilisearch:
    type: http
    url: ${MEILI_URL:-http://localhost:7700}/indexes/docs/search
    headers: {authorization: "Bearer ${MEILI_KEY}"}
    body: {q: "{words}", limit: "{limit}", showRankingScore: true}
    reply: {score: _rankingScore, fields: "@"}

  # The default protocol needs no templates. It is sent {"query", "limit"} and answers
  # {"hits": [{"id", "score", "fields"}]}.
  in-house:
    type: http
    url: ${RANKER_URL:-http://localhost:9000/rank}
    weight: 0.5
    role: optional  # used if it is about as quick as the others
