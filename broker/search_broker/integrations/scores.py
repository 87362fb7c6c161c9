"""A score for each hit that never rises down the list, since frameworks sort by it."""

import math
from collections.abc import Sequence

from search_broker.model.results import Hit
from search_broker.ranking.adjusting import worth
from search_broker.settings.schema import BrokerSettings

# After these, the fused scores still explain the order of the hits that are not pinned.
_FUSING = {"pin", "feedback", "estimate"}


def scores_in_order(hits: Sequence[Hit], settings: BrokerSettings) -> list[float]:
    """The fused scores or the model's if they made the order, and else each place's worth."""
    stages = {name for hit in hits for name in hit.stages} - _FUSING
    is_model_alone = stages == {"rerank"} and settings.rerank and settings.rerank.blend is False
    if stages and not is_model_alone:
        return [worth([*hit.stages.values()][-1].after - 1) for hit in hits]
    pinned = sum("pin" in hit.stages for hit in hits)
    scores: list[float] = []
    for hit in hits[pinned:]:
        score = hit.score if hit.rerank_score is None else hit.rerank_score
        if scores and score > scores[-1]:  # The model did not score it.
            score = math.nextafter(scores[-1], -math.inf)
        scores.append(score)
    for hit in reversed(hits[:pinned]):
        least = math.nextafter(scores[0], math.inf) if scores else hit.score
        scores.insert(0, max(hit.score, least))
    return scores
