"""PostgreSQL, with pgvector."""

from search_broker_adapters.postgres.adapter import PostgresAdapter

__all__ = ["PostgresAdapter"]
