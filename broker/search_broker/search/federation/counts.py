"""Totals and facets: which backends count, and the sum of what they say."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from search_broker.model.contracts import Counts
from search_broker.model.filters import Value
from search_broker.model.results import FacetValue, Report, Total
from search_broker.search.outcome import Outcome

if TYPE_CHECKING:
    from search_broker.search.backend.answer import Answer
    from search_broker.search.context import SearchContext
    from search_broker.search.federation.layout import Layout

# A value that is frequent overall can be far down one shard's list.
_SURPLUS = 10

_Values = Sequence[tuple[Value, int]]


class Counted(NamedTuple):
    total: Total | None
    facets: dict[str, list[FacetValue]]
    report: Report | None


def counters(asked: Collection[str], able: Collection[str], layout: Layout) -> frozenset[str]:
    """The first keyword backend of each corpus that can count, with its fellow shards."""
    chosen: dict[str, list[str]] = {}
    for name in asked:
        shards = [each for each in layout.lists[layout.list_of[name]] if each in asked]
        if all(shard in able for shard in shards):
            chosen.setdefault(layout.corpus_of[name], shards)
    return frozenset(name for shards in chosen.values() for name in shards)


def values_to_ask(context: SearchContext) -> int:
    return context.arguments.facet_limit * (_SURPLUS if len(context.counters) > 1 else 1)


def count(answers: Sequence[Answer], context: SearchContext) -> Counted:
    """A sum that lacks a part would pass for the whole, so it is left out."""
    wanted = context.arguments
    counting = [answer for answer in answers if answer.name in context.counters]
    if any(answer.report.status == "pending" for answer in counting):
        return Counted(None, {}, None)
    problems = _unanswered(answers, counting)
    total, facets = None, {}
    if not problems:
        parts = {answer: answer.counts for answer in counting if answer.counts}
        if wanted.total:
            total = _total(parts, problems)
        for name in wanted.facets or ():
            if (values := _facet(name, parts, problems, context)) is not None:
                facets[name] = values
    outcome = Outcome(len(facets) + (total is not None))
    if problems:
        outcome += Outcome(0, "error" if counting else "skipped", "; ".join(problems))
    seconds = max((answer.report.took_ms for answer in counting), default=0) / 1000
    return Counted(total, facets, outcome.report(seconds, context.observer.scrub))


def _unanswered(answers: Sequence[Answer], counting: Sequence[Answer]) -> list[str]:
    counted = {answer.backend.corpus for answer in counting}
    corpora = dict.fromkeys(answer.backend.corpus for answer in answers)
    return [
        *(f"no backend {f'of {c!r} ' if c else ''}can count" for c in corpora if c not in counted),
        *(f"{a.name}: {a.report.reason or 'it gave no counts'}" for a in counting if not a.counts),
    ]


def _total(parts: Mapping[Answer, Counts], problems: list[str]) -> Total | None:
    for answer, counts in parts.items():
        if counts.total is None:
            problems.append(f"{answer.name}: {counts.problem or 'it gave no total'}")
            return None
    value = sum(counts.total or 0 for counts in parts.values())
    return Total(value, all(counts.is_exact for counts in parts.values()))


def _facet(
    name: str, parts: Mapping[Answer, Counts], problems: list[str], context: SearchContext
) -> list[FacetValue] | None:
    lists = []
    for answer, counts in parts.items():
        if (values := counts.facets.get(answer.backend.documents.naming.stored(name))) is None:
            problem = f"{answer.name}: {counts.problem or f'it did not count {name!r}'}"
            problems += [] if problem in problems else [problem]
            return None
        lists.append(values)
    found, is_whole = summed(lists, values_to_ask(context), context.arguments.facet_limit)
    if not is_whole:
        problems.append(f"only the first {len(found)} values of {name!r} could be counted")
    return found


def summed(lists: Sequence[_Values], asked: int, limit: int) -> tuple[list[FacetValue], bool]:
    """The most frequent values, as far as their counts are certain, and whether that is all.

    A list that was cut at `asked` may hide any other value, up to as often as its last.
    """
    sums: Counter[tuple[bool, Value]] = Counter()  # True equals 1, and is another value.
    seen: Counter[tuple[bool, Value]] = Counter()
    hidden = 0
    for values in lists:
        most_hidden = min(count for _, count in values) if len(values) >= asked else 0
        hidden += most_hidden
        for value, count in values:
            sums[isinstance(value, bool), value] += count
            seen[isinstance(value, bool), value] += most_hidden
    bounds = {key: count + hidden - seen[key] for key, count in sums.items()}
    best = sorted(sums, key=lambda key: (-bounds[key], isinstance(key[1], str), key))[:limit]
    found: list[FacetValue] = []
    for key in best:
        if sums[key] < max(bounds[key], hidden):
            return found, False
        found.append(FacetValue(key[1], sums[key]))
    return found, True
