# yaml-language-server: $schema=broker.schema.json
# Hybrid search with no server. It needs the `local` extra. Paths start at this file's folder.
#   search-broker index -c local.yaml FOLDER
#   search-broker search -c local.yaml QUERY

embedders:
  minilm:
    type: local  # all-MiniLM-L6-v2, downloaded on first use

backends:
  keyword:
    type: local-keyword
    path: .search-index/keyword
  semantic:
    type: local-vector
    path: .search-index/semantic
    embedder: minilm
