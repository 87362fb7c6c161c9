# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against a stand-in written from its specification.
# Name your own fields in both `select` and `returns`: only those can be filtered on.

backends:
  azure:
    type: http
    url: ${AZURE_SEARCH_URL}/indexes/docs/docs/search?api-version=2024-07-01
    headers: {api-key: "${AZURE_SEARCH_KEY}"}
    body:
      search: "{words}"  # in {query}, + | - * " ( ) are operators
      searchFields: title,text
      select: id,title,text,tenant
      top: "{limit}"
    max_limit: 1000
    filters: verify
    returns: [title, text, tenant]
    reply:
      hits: value
      score: "@search.score"
      fields: "@"
      partial: '"@odata.nextLink"'  # Azure kept part of the list for another request
