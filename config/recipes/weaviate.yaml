# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against a stand-in written from its source and recorded replies.
# The text travels as a GraphQL variable. Ids are Weaviate's UUIDs unless you set `id_field`.
# Name your own properties in both `query` and `returns`: only those can be filtered on.

backends:
  weaviate:
    type: http
    url: ${WEAVIATE_URL:-http://localhost:8080}/v1/graphql
    headers: {authorization: "Bearer ${WEAVIATE_KEY}"}
    body:
      query: >-
        query ($text: String!, $limit: Int!) { Get {
        Doc(bm25: {query: $text, properties: ["title", "text"]}, limit: $limit)
        { title text tenant _additional { id score } }
        } }
      variables:
        text: "{query}"
        limit: "{limit_text}"  # Weaviate fails on a number here
    max_limit: 10000  # the server's QUERY_MAXIMUM_RESULTS
    filters: verify
    returns: [title, text, tenant]
    reply:
      hits: data.Get.Doc
      id: _additional.id
      score: _additional.score
      fields: "@"
      error: errors[].message
