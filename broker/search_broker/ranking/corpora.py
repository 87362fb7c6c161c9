"""Merging corpora, each already in its own fused order.

Ranks and keyword scores say nothing across corpora: each has a first hit, however poor. Cosines
from one model do. So a corpus's i-th hit takes the i-th best similarity that was found in it.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import chain, count

# How far the cosine falls while the rank grows e-fold, as a share of the top one's distance from 1.
_DECLINE = 0.1


def merge(
    orders: Mapping[str, Sequence[str]], values: Mapping[str, Sequence[float]]
) -> tuple[list[str], dict[str, float]]:
    """The keys, best first, and their scores. Those past their corpus's values come last."""
    lowest = min((each[-1] for each in values.values() if each), default=0.0)
    entries = []
    for number, (corpus, keys) in enumerate(orders.items()):
        tail = (lowest - abs(lowest) * step / (step + 100) for step in count(1))
        for place, (key, value) in enumerate(zip(keys, chain(values[corpus], tail), strict=False)):
            entries.append((-value, place, number, key))
    entries.sort()
    scores = {key: -value for value, _, _, key in entries}
    return list(scores), scores


def in_turn(length: int, k: float) -> list[float]:
    """Values that give each corpus the same say."""
    return [1 / (k + rank) for rank in range(1, length + 1)]


def extended(cosines: Sequence[float], length: int) -> list[float]:
    """The best few similarities, continued as such lists usually fall."""
    known = sorted(cosines, reverse=True)
    slope, ranks = _DECLINE * (1 - known[0]), range(len(known) + 1, length + 1)
    return known + [known[-1] - slope * math.log(rank / len(known)) for rank in ranks]
