"""Apache Solr."""

from search_broker_adapters.solr.adapter import SolrAdapter

__all__ = ["SolrAdapter"]
