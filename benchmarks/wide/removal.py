"""Clearing away what a benchmark wrote for one run only."""

import httpx


def remove(engines, name):
    """Delete the index and the collection of this name, where they exist."""
    for url in (engines.opensearch.url, f"{engines.qdrant.url}/collections"):
        httpx.delete(f"{url}/{name}", timeout=60, trust_env=False)
