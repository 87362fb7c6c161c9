embedders:
  minilm: {type: local}
backends:
  keyword: {type: local-keyword, path: .search-index/keyword}
  semantic: {type: local-vector, path: .search-index/semantic, embedder: minilm}
