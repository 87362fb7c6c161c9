"""Simulated backends: each scores a document by its relevance plus noise of its own."""

from statistics import fmean

import numpy as np
import pytest

from search_broker.evaluation import tuning
from search_broker.evaluation.choices import Choice, Fusion, Lists, Space, Trial
from search_broker.evaluation.measures import ndcg
from search_broker.settings.load import load_dict
from tests.fakes import Fake

DEFAULT = Fusion("rrf", 60, (1, 1))
RELEVANCE = np.array([1.0] * 3 + [0.0] * 27)


def simulated(seed, count, skills, depth=12):
    chance = np.random.default_rng(seed)

    def ranking(skill):
        scores = skill * RELEVANCE + chance.normal(size=len(RELEVANCE))
        return {str(id): float(scores[id]) for id in np.argsort(-scores)[:depth]}

    return [([*map(ranking, skills)], {"0": 1, "1": 1, "2": 1}) for _ in range(count)]


def tune(queries, names, fusion):
    trials = [Trial(grades, Lists(lists)) for lists, grades in queries]
    return tuning.tune(trials, names, Space(Choice(fusion)))


def score(fusion, queries):
    space = Space(Choice(fusion))
    return fmean(space.ndcgs(Trial(g, Lists(lists)), [space.current])[0] for lists, g in queries)


def advised(advice):
    weights = tuple(backend["weight"] for backend in advice.settings["backends"].values())
    fusion = advice.settings["fusion"]
    return Fusion(fusion["method"], fusion.get("k", 60), weights)


@pytest.mark.parametrize("current", [DEFAULT, Fusion("dbsf", 60, (1, 1))])
def test_equal_backends_get_no_false_promise(current):
    unseen = simulated(1000, 2000, (1.5, 1.5))
    verdicts = []
    for seed in range(30):
        advice = tune(simulated(seed, 40, (1.5, 1.5)), ["a", "b"], current)
        verdicts.append(advice.verdict)
        if advice.verdict == "change":
            assert score(advised(advice), unseen) > score(current, unseen)
    assert "alone" not in verdicts
    assert verdicts.count("keep") >= 27


def test_identical_backends_gain_nothing():
    queries = [(lists * 2, grades) for lists, grades in simulated(0, 30, (1.5,))]
    advice = tune(queries, ["a", "b"], DEFAULT)
    assert (advice.verdict, advice.gain.mean) == ("keep", pytest.approx(0))


@pytest.mark.parametrize("seed", range(8))
def test_a_poor_backend_is_set_aside(seed):
    advice = tune(simulated(seed, 80, (0, 2)), ["poor", "good"], DEFAULT)
    assert (advice.verdict, advice.best_backend, advice.settings) == ("alone", "good", None)


def test_a_real_gain_comes_with_settings_that_load_and_hold():
    skills, names = (1.5, -1, 1.5), ["a", "poor", "b"]
    advice = tune(simulated(0, 100, skills), names, Fusion("rrf", 60, (1, 1, 1)))
    unseen = simulated(1, 1000, skills)
    alone = fmean(ndcg(lists[0], grades) for lists, grades in unseen)
    assert score(advised(advice), unseen) > alone
    backends = {name: {"adapter": Fake(), **advice.settings["backends"][name]} for name in names}
    assert load_dict(advice.settings | {"backends": backends}).backends["poor"].weight <= 0.25
