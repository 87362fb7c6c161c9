"""A scope from a header tests both 42 and "42". A typed index often needs only one of the two."""

import json
from collections.abc import Callable, Sequence

from search_broker.model.filters import Filter, OneOf


def as_text(test: OneOf) -> OneOf:
    """A test on numbers or booleans, turned into one on their spellings."""
    whole = [int(value) for value in test.values if type(value) is float and value.is_integer()]
    return OneOf(test.field, tuple(sorted(map(json.dumps, (*test.values, *whole)))))


def without_redundant(
    alternatives: Sequence[Filter], pick: Callable[[OneOf, Filter], Filter | None]
) -> list[Filter]:
    """Where the same values are tested as numbers and as text, `pick` may name one to drop."""
    redundant = []
    for test in alternatives:
        if not isinstance(test, OneOf) or not test.values or isinstance(test.values[0], str):
            continue
        if (text := as_text(test)) in alternatives:
            redundant.append(pick(test, alternatives[alternatives.index(text)]))
    # By identity, since a test for 1 equals a test for true.
    return [test for test in alternatives if not any(test is each for each in redundant)]
