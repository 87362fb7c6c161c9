"""Backends that hold different documents: shards, corpora, and counts over both."""
