"""Looking up the stored vectors of hits, whichever backend found them."""

from collections import defaultdict
from collections.abc import Sequence
from operator import methodcaller

from search_broker.model.contracts import HoldsVectors, Vector
from search_broker.search.backend.backend import Backend
from search_broker.search.backend.translation import translate
from search_broker.search.context import SearchContext
from search_broker.search.results import ResultSet


def holds_vectors(backend: Backend) -> bool:
    is_able = backend.adapter.needs_vector and isinstance(backend.adapter, HoldsVectors)
    return is_able and not backend.engine.verifies


async def stored_vectors(
    backend: Backend, keys: Sequence[str], results: ResultSet, context: SearchContext
) -> dict[str, Vector]:
    """Those that this backend has, within the filter and scope."""
    limits = context.limits(backend.settings, backend.settings.role == "required")
    query = translate(context, backend.engine, limits.deadline)
    vectors: dict[str, Vector] = {}
    for field, keys_by_id in _names(backend, keys, results).items():
        look_up = methodcaller("stored_vectors", field, list(keys_by_id), query.filter)
        found = await backend.engine.call(look_up, query, limits)
        vectors |= {key: found[id] for id, key in keys_by_id.items() if id in found}
    return vectors


def _names(
    backend: Backend, keys: Sequence[str], results: ResultSet
) -> dict[str | None, dict[str, str]]:
    """What this backend would know the hits by: candidate ids under None, else by field."""
    own = backend.settings
    names: dict[str | None, dict[str, str]] = defaultdict(dict)
    for key in keys:
        holders = results.holders(key)
        # Its own find comes first: that is the very chunk that it ranked, and needs no index.
        for holder, candidate in sorted(holders, key=lambda each: each[0].backend is not backend):
            other = holder.backend.settings
            if holder.backend is backend:
                names[None][str(candidate.id)] = key
                break
            # A hash is not stored, and in another corpus an equal id is another document.
            is_same = (own.corpus_name, own.id_prefix) == (other.corpus_name, other.id_prefix)
            if is_same and not own.id_hash and not other.id_hash:
                names[backend.documents.id_path][holder.backend.documents.key_of(candidate)] = key
                break
    return names
