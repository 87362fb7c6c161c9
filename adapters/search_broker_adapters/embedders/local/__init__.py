"""An embedding model in this process."""

from search_broker_adapters.embedders.local.embedder import LocalEmbedder

__all__ = ["LocalEmbedder"]
