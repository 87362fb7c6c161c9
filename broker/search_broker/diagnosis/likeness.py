"""Whether two backends' documents are the same ones, going by their words."""

from collections import Counter
from collections.abc import Mapping, Sequence

from search_broker.diagnosis.specimen import Specimen

Twins = Mapping[str, tuple[Sequence[Specimen], Sequence[Specimen]]]
"""By shared id, the documents or chunks that have it in one backend and in the other."""

_ALIKE = 0.6
_FEWEST_TO_TELL_COMMON_WORDS = 3


def strangers(twins: Twins) -> list[str]:
    """The ids that name different documents, if most of those with any text do."""
    pairs = {id: (_words(ours), _words(theirs)) for id, (ours, theirs) in twins.items()}
    pairs = {id: pair for id, pair in pairs.items() if all(pair)}
    counts = Counter(word for ours, theirs in pairs.values() for word in ours | theirs)
    most = max(len(pairs) / 2, _FEWEST_TO_TELL_COMMON_WORDS - 1)
    common = {word for word, count in counts.items() if count > most}

    def share(ours: set[str], theirs: set[str]) -> float:
        """Of the shorter text, so that a chunk is like the whole that it came from."""
        shorter, longer = sorted((ours, theirs), key=len)
        telling = shorter - common or shorter
        return len(telling & longer) / len(telling)

    def is_same(id: str) -> bool:
        ours, theirs = pairs[id]
        likeness = share(ours, theirs)
        # A title and its abstract, or two chunks of a file, are only more alike than others are.
        rivals = [share(ours, other) for key, (_, other) in pairs.items() if key != id]
        return likeness >= _ALIKE or likeness > max(rivals, default=_ALIKE / 2)

    different = [id for id in pairs if not is_same(id)]
    return different if 2 * len(different) > len(pairs) else []


def _words(specimens: Sequence[Specimen]) -> set[str]:
    return {word for specimen in specimens for word in specimen.words}
