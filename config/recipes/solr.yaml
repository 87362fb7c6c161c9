# yaml-language-server: $schema=../broker.schema.json
# Not run on a real server: checked against its documented requests and replies.

backends:
  solr:
    type: http
    url: ${SOLR_URL:-http://localhost:8983}/solr/docs/query
    body:
      params:
        q: "{words}"  # in {query}, Solr would expand macros and read Lucene's syntax
        defType: edismax
        qf: title^2 text
        rows: "{limit}"
        fl: id,score,title,text
    reply: {hits: response.docs, fields: "@", partial: responseHeader.partialResults}
