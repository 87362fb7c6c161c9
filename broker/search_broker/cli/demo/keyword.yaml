backends:
  keyword: {type: local-keyword, path: .search-index/keyword}
