"""Settings to choose among, and the order that a search would give under each."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

from msgspec import Struct

from search_broker.evaluation.measures import TOP, Grades, ndcg
from search_broker.evaluation.rankings import Ranking, fuse_rankings
from search_broker.ranking.adjusting import reranked
from search_broker.ranking.corpora import merge

MODEL_ALONE = math.inf
"""The blend that the settings call `false`, which as a key would equal 0."""

_KS = (5.0, 20.0, 60.0)
_BLENDS = (0.5, 1.0, 2.0, 4.0, MODEL_ALONE)
# The finest that fits is used: each further candidate is one more chance to fit noise.
_LADDERS = ((1.0, 0.8, 0.6, 0.4, 0.25, 0.1, 0.0), (1.0, 0.5, 0.25, 0.0), (1.0, 0.5, 0.0), (1.0,))
_MOST_WEIGHTINGS = 81


class Fusion(Struct, frozen=True):
    method: str
    k: float
    weights: tuple[float, ...]


class Choice(Struct, frozen=True):
    fusion: Fusion
    feedback: bool = False
    blend: float | None = None
    """None is no reranker."""

    @property
    def stages(self) -> list[str]:
        return ["feedback"] * self.feedback + ["rerank"] * (self.blend is not None)


class Lists(Struct, frozen=True):
    """What one query's fusion starts from."""

    rankings: Sequence[Ranking]
    """In the order of the backends."""
    placed: Mapping[str, Sequence[float]] = {}
    """For each corpus, the scores that place its hits among the others', best first."""
    pinned: Sequence[str] = ()


class Trial(Struct):
    """One judged query, with enough to rank it again under any choice."""

    grades: Grades
    first: Lists
    second: Lists | None = None
    """After feedback."""
    model: dict[str, float] = {}
    """The reranker's scores."""
    took_ms: dict[str, float] = {}
    """By stage, and under `search` without any."""


class Space(Struct, frozen=True):
    """The current settings, and what stays the same under every choice."""

    current: Choice
    corpora: Sequence[str] = ()
    """Each list's, if there are several."""
    are_named: bool = False
    """If not, corpora are merged only while all weights are equal."""
    window: int = 0
    min_score: float | None = None

    def choices(self, with_feedback: bool) -> list[Choice]:
        """The current settings come first, and so win a tie."""
        blends = [None] if self.current.blend is None else [None, self.current.blend, *_BLENDS]
        grid = (
            Choice(fusion, feedback, blend)
            for feedback in (False, True)[: 1 + with_feedback]
            for fusion in self._fusions(feedback)
            for blend in blends
        )
        return list(dict.fromkeys([self.current, *grid]))

    def windows(self, lists: Lists, feedback: bool) -> list[str]:
        """The hits that some choice would show to the reranker."""
        orders = (self._fused(lists, fusion)[0] for fusion in self._fusions(feedback))
        return list(dict.fromkeys(id for order in orders for id in order[: self.window]))

    def ndcgs(self, trial: Trial, choices: Sequence[Choice]) -> list[float]:
        scores, known = [], {}
        for choice in choices:
            lists = (choice.feedback and trial.second) or trial.first
            if (key := (choice.fusion, choice.feedback)) not in known:
                known[key] = self._fused(lists, choice.fusion)
            order, fused = known[key]
            if choice.blend is not None:
                model = {id: trial.model[id] for id in order[: self.window] if id in trial.model}
                blend = choice.blend != MODEL_ALONE and choice.blend
                order = reranked(order, fused, model, blend, self.min_score) if model else order
            scores.append(ndcg([*lists.pinned, *order[:TOP]], trial.grades))
        return scores

    def _fusions(self, feedback: bool) -> list[Fusion]:
        current = self.current.fusion
        # Other weights would steer feedback by other hits, and so need other calls.
        weightings = [current.weights, *(() if feedback else self._weightings())]
        methods = [*(("rrf", k) for k in _KS), ("minmax", current.k), ("dbsf", current.k)]
        grid = (Fusion(method, k, weights) for weights in weightings for method, k in methods)
        return list(dict.fromkeys([current, *grid]))

    def _weightings(self) -> list[tuple[float, ...]]:
        """None of them leaves a corpus unsearched."""
        count = len(self.current.fusion.weights)
        ladder = next(ladder for ladder in _LADDERS if len(ladder) ** count <= _MOST_WEIGHTINGS)
        found = [weights for weights in product(ladder, repeat=count) if max(weights) == 1]
        for one in range(count):
            found.append(tuple(float(other == one) for other in range(count)))
            found.append(tuple(float(other != one) for other in range(count)))
        corpora = self.corpora or [""] * count
        return [
            weights
            for weights in found
            if {c for c, weight in zip(corpora, weights, strict=True) if weight} == set(corpora)
        ]

    def _fused(self, lists: Lists, fusion: Fusion) -> tuple[list[str], dict[str, float]]:
        """The order leaves out the pinned hits."""
        if self.corpora and (self.are_named or len(set(fusion.weights)) == 1):
            order, scores = self._merged(lists, fusion)
        else:
            order, scores = fuse_rankings(lists.rankings, fusion.weights, fusion.method, fusion.k)
        pinned = set(lists.pinned)
        return [id for id in order if id not in pinned], scores

    def _merged(self, lists: Lists, fusion: Fusion) -> tuple[list[str], dict[str, float]]:
        orders, values = {}, {}
        for corpus in dict.fromkeys(self.corpora):
            own = [at for at, each in enumerate(self.corpora) if each == corpus]
            rankings, weights = (
                [lists.rankings[at] for at in own],
                [fusion.weights[at] for at in own],
            )
            orders[corpus] = fuse_rankings(rankings, weights, fusion.method, fusion.k)[0]
            values[corpus] = lists.placed.get(corpus, ()) if any(weights) else ()
        return merge(orders, values)
