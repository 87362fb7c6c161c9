"""What the embedder and the reranker that run in this process share."""
