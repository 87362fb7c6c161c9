"""The arithmetic of the stages that follow fusion."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

# Places are worth 1 / (this + rank). With RRF's 60, a factor of 2 would lift anything to the top.
_FLATNESS = 10


def worth(place: int) -> float:
    """From 1 for the first place, 0, downwards. Unlike a score, it means one thing under every
    fusion method, and after any stage."""
    return (_FLATNESS + 1) / (_FLATNESS + 1 + place)


def boosted(keys: Sequence[str], factors: Mapping[str, float]) -> list[str]:
    values = {key: worth(place) * factors.get(key, 1) for place, key in enumerate(keys)}
    return sorted(keys, key=values.__getitem__, reverse=True)


def reranked(
    keys: Sequence[str],
    fused: Mapping[str, float],
    model: Mapping[str, float],
    blend: float | Literal[False],
    min_score: float | None,
) -> list[str]:
    """The keys that the model scored and then the rest, or only those that reach `min_score`."""
    if blend is False:
        order = sorted(model, key=model.__getitem__, reverse=True)
    else:
        order = blended(fused, model, blend)
    if min_score is None:
        return order + [key for key in keys if key not in model]
    return [key for key in order if model[key] >= min_score]


def blended(fused: Mapping[str, float], model: Mapping[str, float], weight: float) -> list[str]:
    """The keys that the model scored, by z(fused) + weight * z(model). Ties keep their order."""
    ours, theirs = _standard([fused[key] for key in model]), _standard(list(model.values()))
    values = {key: a + weight * b for key, a, b in zip(model, ours, theirs, strict=True)}
    return sorted(values, key=values.__getitem__, reverse=True)


def _standard(scores: Sequence[float]) -> list[float]:
    if len(set(scores)) < 2:
        return [0.0] * len(scores)
    largest = max(map(abs, scores))  # Divided by it, no sum can overflow.
    scaled = [score / largest for score in scores]
    mean = math.fsum(scaled) / len(scaled)
    deviation = math.hypot(*(score - mean for score in scaled)) / math.sqrt(len(scaled))
    return [(score - mean) / deviation for score in scaled]
