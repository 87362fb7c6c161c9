"""Comparing two vectors."""

import math
from operator import mul

from search_broker.model.contracts import Vector


def cosine(first: Vector, second: Vector) -> float:
    """0 if they differ in size, or one has no direction."""
    lengths = math.hypot(*first) * math.hypot(*second)
    if len(first) != len(second) or not lengths:
        return 0.0
    return float(sum(map(mul, first, second))) / lengths
