"""BM25, as tantivy has it, for the few documents that it has not indexed yet."""

from collections import Counter
from collections.abc import Mapping
from math import log

import numpy as np

from search_broker_adapters.local.snapshot import Snapshot

_K1, _B = 1.2, 0.75
# A length is kept in one byte: exactly up to here, and what is left over to four bits.
_EXACT_LENGTHS = 24
_NO_WORDS = Counter[str](), 0


class FieldScores:
    """One `words_*` field's part in a search. A term's rarity counts the recent documents too."""

    def __init__(self, snapshot: Snapshot, field: str, terms: Counter[str]) -> None:
        self.boosts: Mapping[str, float] = terms
        """What tantivy must multiply its score for each term by."""
        self.scores: dict[int, float] = {}
        """Of the recent rows that match."""
        if not snapshot.recent:
            return
        words = {row: each.words.get(field, _NO_WORDS) for row, each in snapshot.recent.items()}
        wanted = set(terms)
        shared = {row: found for row, (has, _) in words.items() if (found := has.keys() & wanted)}
        recent_counts = Counter(term for found in shared.values() for term in found)
        indexed = sum(segment.max_doc for segment in snapshot.terms.segments)
        weights, self.boosts = {}, {}
        for term, times in terms.items():
            count = snapshot.terms.searcher.doc_freq(field, term)
            weights[term] = times * _idf(count + recent_counts[term], indexed + len(words))
            self.boosts[term] = weights[term] / _idf(count, indexed)
        mean = snapshot.manifest.head.lengths.get(field) or (
            sum(length for _, length in words.values()) / (indexed + len(words))
        )
        for row, found in shared.items():
            counts, length = words[row]
            norm = _K1 * (1 - _B + _B * _rounded(length) / mean)
            parts = (weights[term] * counts[term] / (counts[term] + norm) for term in sorted(found))
            self.scores[row] = (1 + _K1) * sum(parts)


def _idf(count: int, total: int) -> float:
    """Rounded as tantivy rounds it, which shows for a term that nearly every document has."""
    return log(np.float32(1 + (total - count + 0.5) / (count + 0.5))) or 1e-9


def _rounded(length: int) -> int:
    rest = max(0, length - _EXACT_LENGTHS)
    return length - rest % (1 << max(0, rest.bit_length() - 4))
