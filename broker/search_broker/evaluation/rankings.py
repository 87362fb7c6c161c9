"""Lists that were retrieved earlier, and their fusion by the code that a search uses."""

from collections.abc import Iterable, Mapping

from search_broker.ranking.fusion import fuse, shares_of

Ranking = Mapping[str, float | None]
"""One query's documents, best first, each with its score."""


def fuse_rankings(
    rankings: Iterable[Ranking], weights: Iterable[float], method: str, k: float
) -> tuple[list[str], dict[str, float]]:
    return fuse(
        (ranking, shares_of(method, len(ranking), ranking.values(), weight, k))
        for ranking, weight in zip(rankings, weights, strict=True)
    )
