"""A search for any of the query's words.

Meilisearch has none: whatever its matching strategy, one word is required, and only ten are read.
So each word leads a query of its own, and the lists are merged with rare words counting for more.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from search_broker.plugin import MATCH_START, BackendError, Candidate, elements, value_at
from search_broker_adapters.meilisearch.index import Document, Layout, Result

_MOST_FRAGMENTS = 3


def queries_for(words: Sequence[str]) -> list[Document]:
    """All the words, then each word with the next as an optional one, which rewards phrases."""
    pairs = [words[n : n + 2] for n in range(len(words))] if len(words) > 1 else []
    return [
        {"q": " ".join(words), "matchingStrategy": "all"},
        *({"q": " ".join(pair), "matchingStrategy": "last"} for pair in pairs),
    ]


def merged(results: Sequence[Result], layout: Layout, limit: int) -> list[Candidate]:
    """Documents with every word keep Meilisearch's order, and score over 0.5. The rest follow."""
    whole, *parts = results
    rarities = [math.log1p(1000 / max(part.estimated_total_hits, 1)) for part in parts]
    scores: dict[str, float] = defaultdict(float)
    copies: dict[str, list[Document]] = defaultdict(list)
    for hit in whole.hits:
        copies[id_of(hit, layout)].append(hit)
        scores[id_of(hit, layout)] = (1 + hit.get("_rankingScore", 0)) / 2
    complete, total = set(scores), 4 * sum(rarities)
    for part, rarity in zip(parts, rarities, strict=True):
        for hit in part.hits:
            if (id := id_of(hit, layout)) not in complete:
                copies[id].append(hit)
                scores[id] += (1 + hit.get("_rankingScore", 0)) * rarity / total
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:limit]
    return [Candidate(id, scores[id], _fields(copies[id][0]), _marked(copies[id])) for id in best]


def id_of(hit: Document, layout: Layout) -> str:
    if (id := value_at(hit, layout.primary_key)) is None:
        raise BackendError(
            f"a hit has no {layout.primary_key!r}: add the primary key to `displayedAttributes`, "
            "or set `id_field` if the key may only search"
        )
    return str(id)


def _fields(hit: Document) -> Document:
    return {key: value for key, value in hit.items() if key not in ("_rankingScore", "_formatted")}


def _marked(copies: Sequence[Document]) -> dict[str, list[str]] | None:
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for hit in copies:
        for path, text in _texts(hit.get("_formatted"), ""):
            if MATCH_START in text:
                found[path][text] = None
    return {path: list(texts)[:_MOST_FRAGMENTS] for path, texts in found.items()} or None


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    for item in elements(value):
        if isinstance(item, dict):
            for key, inner in item.items():
                yield from _texts(inner, f"{path}.{key}" if path else key)
        elif isinstance(item, str):
            yield path, item
