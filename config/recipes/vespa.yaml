# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against a stand-in written from its source.
# The schema needs a `default` fieldset, and a summary field `id`: a hit's own id is internal.

backends:
  vespa:
    type: http
    url: ${VESPA_URL:-http://localhost:8080}/search/
    body:
      # weakAnd may stop at targetHits matches, so it is as high as max_limit.
      yql: 'select * from sources * where ({grammar: "weakAnd", targetHits: 400}userInput(@text))'
      text: "{words}"  # in {query}, field:word, quotes, + and - are operators
      hits: "{limit}"
    max_limit: 400  # the query profile's maxHits
    filters: verify
    returns: [title, text, tenant]  # your summary fields: only these can be filtered on
    reply:
      hits: root.children
      id: fields.id
      score: relevance
      empty: root.fields.totalCount == `0`
      partial: root.coverage.full == `false` || root.coverage.degraded
      error: root.errors
