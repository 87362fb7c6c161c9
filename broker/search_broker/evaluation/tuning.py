"""Choosing settings offline, and finding out whether the choice holds on other queries."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from search_broker.evaluation.choices import MODEL_ALONE, Choice, Space, Trial
from search_broker.evaluation.measures import Difference, difference, ndcg

FEWEST_QUERIES = 20
FOLDS, REPEATS = 5, 20
# Folds share their training queries, so a 95% interval would be right less often than it says.
_CONFIDENCE = 0.99
# Tie-breaking alone moves nDCG by this much. It is also what a stage must gain to earn its time.
_LEAST_GAIN = 0.005

Scores = Mapping[Choice, list[float]]


class Step(Struct):
    """The current settings with one thing changed."""

    ndcg: float
    gain: Difference
    p50_ms: float | None


class Advice(Struct):
    """The attribute names are also the JSON names. Scores are nDCG."""

    verdict: Literal["change", "keep", "alone"]
    settings: dict[str, Any] | None
    """What to merge into the configuration, if the verdict is `change`."""
    best_backend: str
    backends: dict[str, float]
    current: float
    tuned: float
    """What tuning scored on queries that it had not seen."""
    gain: Difference
    candidates: int
    queries: int
    current_ms: float | None
    tuned_ms: float | None
    steps: dict[str, Step]
    earns_its_time: dict[str, bool | None]
    """For each stage that was tried, as now set. None if it is too close to call."""


def tune(
    trials: Sequence[Trial], backends: Sequence[str], space: Space, with_feedback: bool = False
) -> Advice:
    current, choices = space.current, space.choices(with_feedback)
    table = np.array([space.ndcgs(trial, choices) for trial in trials]).T
    scores = dict(zip(choices, table.tolist(), strict=True))
    costs = np.array([_LEAST_GAIN * len(choice.stages) for choice in choices])
    best = choices[int((table.mean(axis=1) - costs).argmax())]
    now, tuned = scores[current], _held_out(table, costs)
    alone = np.array([[ndcg(each, t.grades) for each in t.first.rankings] for t in trials]).T
    best_alone = _held_out(alone, np.zeros(len(alone)))

    # One backend is simpler and cheaper, so a choice has to beat it as well as the current one.
    can_be_alone = len(backends) > 1 and not space.corpora
    alone_wins = _is_real(difference(best_alone, now)) and not _is_real(
        difference(tuned, best_alone)
    )
    verdict: Literal["change", "keep", "alone"] = "keep"
    if alone_wins and can_be_alone:
        verdict = "alone"
    elif _is_real(difference(tuned, now, _CONFIDENCE)):
        is_alone = np.count_nonzero(best.fusion.weights) == 1 and not best.stages
        verdict = "alone" if is_alone and can_be_alone else "change"
    elif leaner := _leaner(current, scores):
        verdict, best, tuned = "change", leaner, scores[leaner]
    means = dict(zip(backends, alone.mean(axis=1).tolist(), strict=True))
    return Advice(
        verdict,
        _as_settings(best, current, backends) if verdict == "change" else None,
        max(means, key=means.__getitem__),
        means,
        fmean(now),
        fmean(tuned),
        difference(tuned, now, _CONFIDENCE),
        len(choices),
        len(trials),
        _latency(current, trials),
        _latency(best, trials),
        {
            name: Step(fmean(scores[each]), difference(scores[each], now), _latency(each, trials))
            for each in choices
            if (name := _one_change(each, current))
        },
        _earnings(current, scores),
    )


def _is_real(gain: Difference) -> bool:
    return gain.is_gain and gain.mean >= _LEAST_GAIN


def _is_negligible(gain: Difference) -> bool:
    return gain.interval is not None and gain.interval[1] < _LEAST_GAIN


def _leaner(current: Choice, scores: Scores) -> Choice | None:
    """The current settings without stages that clearly gain next to nothing."""
    plain = Choice(current.fusion)
    for choice in (plain, replace(current, blend=None), replace(current, feedback=False)):
        loss = difference(scores[current], scores[choice], _CONFIDENCE)
        if choice != current and _is_negligible(loss):
            return choice
    return None


def _earnings(current: Choice, scores: Scores) -> dict[str, bool | None]:
    pairs = {
        "feedback": (replace(current, feedback=True), replace(current, feedback=False)),
        "rerank": (current, replace(current, blend=None)),
    }
    gains = {
        stage: difference(scores[on], scores[off], _CONFIDENCE)
        for stage, (on, off) in pairs.items()
        if on != off and on in scores
    }
    return {
        stage: _is_real(gain) or (False if _is_negligible(gain) else None)
        for stage, gain in gains.items()
    }


def _held_out(scores: NDArray[np.float64], costs: NDArray[np.float64]) -> list[float]:
    """Each query's score under the row that the other folds liked best, over many shuffles."""
    shuffler = np.random.default_rng(0)
    held_out = np.zeros(scores.shape[1])
    for _ in range(REPEATS):
        for fold in np.array_split(shuffler.permutation(len(held_out)), FOLDS):
            chosen = (np.delete(scores, fold, axis=1).mean(axis=1) - costs).argmax()
            held_out[fold] += scores[chosen, fold]
    return [total / REPEATS for total in held_out.tolist()]


def _latency(choice: Choice, trials: Sequence[Trial]) -> float | None:
    parts = ["search", *choice.stages]
    times = [sum(t.took_ms.get(part, 0) for part in parts) for t in trials if t.took_ms]
    return round(median(times), 2) if times else None


def _one_change(choice: Choice, current: Choice) -> str | None:
    """Its name, if it differs from the current settings in one thing other than k and weights."""
    if choice == current:
        return None
    if choice == replace(current, feedback=choice.feedback):
        return f"feedback {'on' if choice.feedback else 'off'}"
    if choice == replace(current, blend=choice.blend):
        if choice.blend is None:
            return "rerank off"
        return "blend false" if choice.blend == MODEL_ALONE else f"blend {choice.blend:g}"
    method = choice.fusion.method
    is_method = choice == replace(current, fusion=replace(current.fusion, method=method))
    return f"method {method}" if is_method else None


def _as_settings(choice: Choice, current: Choice, backends: Sequence[str]) -> dict[str, Any]:
    fusion, blend = choice.fusion, choice.blend
    k: Mapping[str, float] = {"k": fusion.k} if fusion.method == "rrf" else {}
    weights = zip(backends, fusion.weights, strict=True)
    settings: dict[str, Any] = {
        "fusion": {"method": fusion.method, **k},
        "backends": {name: {"weight": weight} for name, weight in weights},
    }
    if choice.feedback != current.feedback:
        settings["feedback"] = choice.feedback
    if blend != current.blend:
        settings["rerank"] = None if blend is None else {"blend": blend != MODEL_ALONE and blend}
    return settings
