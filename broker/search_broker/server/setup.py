"""What a client may know about the configuration: no address, index name or key."""

from msgspec import Struct

from search_broker.search.federation.layout import Layout
from search_broker.settings.schema import BrokerSettings


class BackendSetup(Struct):
    type: str
    weight: float
    role: str
    corpus: str | None
    shard_of: str | None
    """The name that it votes under, in `sources` and `weights`, if it is a shard."""


class Setup(Struct):
    """What a search does by default."""

    backends: dict[str, BackendSetup]
    method: str
    k: float
    depth: int
    max_limit: int
    scope_headers: list[str]
    corpora: list[str]
    """The names that a search's `corpora` can have."""


def setup_of(settings: BrokerSettings) -> Setup:
    layout = Layout(settings.backends)
    shard_of = {
        name: whole
        for name, whole in layout.list_of.items()
        if whole != name or len(layout.lists[whole]) > 1
    }
    return Setup(
        {
            name: BackendSetup(b.type, b.weight, b.role, b.corpus_name or None, shard_of.get(name))
            for name, b in settings.backends.items()
        },
        settings.fusion.method,
        settings.fusion.k,
        settings.depth,
        settings.server.max_limit,
        [each.header for each in settings.server.scope_headers.values()],
        list(filter(None, layout.corpora)),
    )
