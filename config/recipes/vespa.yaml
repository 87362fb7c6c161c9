# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against its documented requests and replies.
# The schema needs a `default` fieldset, and a summary field `id`: a hit's own id is internal.

backends:
  vespa:
    type: http
    url: ${VESPA_URL:-http://localhost:8080}/search/
    body:
      yql: select * from sources * where userQuery()
      query: "{words}"  # in {query}, field:word, quotes, + and - are operators
      type: weakAnd
      hits: "{limit}"
    max_limit: 400  # the query profile's maxHits
    reply:
      hits: root.children
      id: fields.id
      score: relevance
      empty: root.fields.totalCount == `0`
      partial: root.coverage.full == `false`
      error: root.errors
