# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against a stand-in written from its source.

backends:
  typesense:
    type: http
    url: ${TYPESENSE_URL:-http://localhost:8108}/multi_search  # a GET takes only 4,000 characters
    headers: {x-typesense-api-key: "${TYPESENSE_KEY}"}
    body:
      searches:
        - collection: docs
          q: "{words}"  # in {query}, * would match everything, and quotes and -word are operators
          query_by: title,text
          per_page: "{limit}"
          prefix: false  # the last word is whole, not still being typed
          drop_tokens_threshold: "{limit}"  # or one tenant's full match hides others' partial ones
    max_limit: 250
    filters: verify
    reply:
      hits: results[0].hits
      id: document.id
      score: text_match
      fields: document
      partial: results[0].search_cutoff
      error: results[0].error
