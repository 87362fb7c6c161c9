# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against its documented requests and replies.

backends:
  typesense:
    type: http
    url: ${TYPESENSE_URL:-http://localhost:8108}/collections/docs/documents/search
    headers: {x-typesense-api-key: "${TYPESENSE_KEY}"}
    method: GET
    params:
      q: "{words}"  # in {query}, * would match everything, and quotes and -word are operators
      query_by: title,text
      per_page: "{limit}"
      prefix: false  # the last word is whole, not still being typed
    max_limit: 250
    reply: {id: document.id, score: text_match, fields: document, partial: search_cutoff}
