import pytest

from search_broker_adapters.qdrant.collection import Collection
from tests.support.patience import long_deadline  # noqa: F401


@pytest.fixture
def only_searches(monkeypatch):
    """For a script of exact replies: Qdrant's adapter does not ask for the collection's metric."""

    async def unknown(self, deadline):
        return {}

    monkeypatch.setattr(Collection, "vector_params", unknown)
