"""The lists that vote: a backend's own, or its shards' merged into one."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from search_broker.model.contracts import Candidate
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.identity import RankedList, shared_positions
from search_broker.search.context import SearchContext

Origin = tuple[Answer, RankedList, int]
"""A list that holds a document, and the document's position in it."""
_Part = tuple[Answer, RankedList, dict[str, int]]


class Ballot(Struct, eq=False):
    name: str
    answer: Answer
    """Of shards, the first."""
    ranked: RankedList
    places: dict[str, int]
    """Each key's place, best first."""
    origins: Sequence[Origin] | None = None
    """Where each place came from, if shards were merged."""

    def origin(self, place: int) -> Origin:
        return (self.answer, self.ranked, place) if self.origins is None else self.origins[place]

    def candidates(self) -> Sequence[Candidate]:
        if self.origins is None:
            return self.ranked.candidates
        return [ranked.candidates[at] for _, ranked, at in self.origins]

    def cosines(self) -> list[float] | None:
        """The similarities to the query, best first, if the scores are on a known scale."""
        cosines = []
        for _, ranked, at in map(self.origin, range(len(self.places))):
            if not ranked.to_cosine or (score := ranked.candidates[at].score) is None:
                return None
            cosines.append(ranked.to_cosine(score))
        return sorted(cosines, reverse=True)


def ballots_of(answers: Sequence[Answer], context: SearchContext) -> list[Ballot]:
    """In configuration order. Each phrasing of the query has its own."""
    parts = [(answer, ranked, ranked.positions) for answer in answers for ranked in answer.lists]
    if context.scope and any(ranked.has_owners for _, ranked, _ in parts):
        shared = shared_positions([ranked for _, ranked, _ in parts], context.owner())
        parts = [(a, ranked, places) for (a, ranked, _), places in zip(parts, shared, strict=True)]
    if not context.layout.has_shards:
        return [Ballot(part[0].name, *part) for part in parts]
    shards: dict[tuple[str, str], list[_Part]] = {}
    for part in parts:
        shards.setdefault((context.layout.list_of[part[0].name], part[1].text), []).append(part)
    return [_merged(name, each, context.depth) for (name, _), each in shards.items()]


def _merged(name: str, shards: Sequence[_Part], depth: int) -> Ballot:
    """By raw score, as an engine merges its own shards. Without scores, they take turns."""
    if len(shards) == 1:
        return Ballot(name, *shards[0])
    scores = [[each.score for each in ranked.candidates] for _, ranked, _ in shards]
    are_distances = any(answer.backend.adapter.scores_are_distances for answer, *_ in shards)
    sign = 0 if any(None in each for each in scores) else 1 if are_distances else -1
    # Not every backend says that it gives distances, but then its scores rise.
    if sign < 0 and _all_rise(scores):
        sign = 1

    def entries(number: int) -> Iterator[tuple[float, int, int, str]]:
        for key, at in shards[number][2].items():
            yield sign * (scores[number][at] or 0), at, number, key

    places: dict[str, int] = {}
    origins: list[Origin] = []
    for _, at, number, key in heapq.merge(*map(entries, range(len(shards)))):
        if key not in places:
            places[key] = len(origins)
            origins.append((*shards[number][:2], at))
            if len(origins) == depth:
                break
    return Ballot(name, *shards[0][:2], places, origins)


def _all_rise(scores: Sequence[Sequence[float | None]]) -> bool:
    steps = ((b or 0) - (a or 0) for each in scores for a, b in pairwise(each) if a != b)
    return next(steps, 0) > 0 and all(step > 0 for step in steps)
