# yaml-language-server: $schema=../broker.schema.json
# Run on a real server, version 1.5.
# Meilisearch reads only the first ten words, and does not say when its time limit cut a search.
# Every hit must hold the first word. On newer servers, `matchingStrategy: frequency` lifts that.

backends:
  meilisearch:
    type: http
    url: ${MEILI_URL:-http://localhost:7700}/indexes/docs/search
    headers: {authorization: "Bearer ${MEILI_KEY}"}
    body:
      q: "{words}"  # in {query}, quotes would make a phrase and -word would exclude
      limit: "{limit}"
      showRankingScore: true
    max_limit: 1000  # the index's maxTotalHits
    reply: {score: _rankingScore, fields: "@"}
