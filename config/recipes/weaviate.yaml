# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against its documented requests and replies.
# The text travels as a GraphQL variable. Ids are Weaviate's UUIDs unless you set `id_field`.

backends:
  weaviate:
    type: http
    url: ${WEAVIATE_URL:-http://localhost:8080}/v1/graphql
    headers: {authorization: "Bearer ${WEAVIATE_KEY}"}
    body:
      query: >-
        query ($text: String!, $limit: Int!) {
        Get { Doc(bm25: {query: $text}, limit: $limit) { title text _additional { id score } } }
        }
      variables: {text: "{query}", limit: "{limit}"}
    max_limit: 10000  # the server's QUERY_MAXIMUM_RESULTS
    reply:
      hits: data.Get.Doc
      id: _additional.id
      score: _additional.score
      fields: "@"
      error: errors[].message
