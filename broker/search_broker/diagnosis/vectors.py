"""Whether a backend's embedder is the model that made its stored vectors.

Our own records say what text was embedded. For others, the usual ways of composing it are tried.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median

from search_broker.diagnosis.matching import Side, match
from search_broker.diagnosis.specimen import NODE, Specimen, last_name
from search_broker.diagnosis.subject import Subject
from search_broker.model.contracts import Vector
from search_broker.model.diagnosing import Finding
from search_broker.model.errors import BackendError
from search_broker.model.vectors import cosine
from search_broker.writing.digests import prefix_of
from search_broker.writing.same_model import USUAL_PREFIXES, judge, sample_of

SAME_MODEL = 0.9
"""Quantising a model or its vectors, or changing a separator, keeps the cosine above this."""
# Models tuned from one base agree in part, but less than one model does on part of a text.
_RELATED = 0.7
# A title alone may be no closer than this to the vector of its whole document.
_RELATED_TO_A_TITLE = 0.3
_TEXTS = 5
# Services refuse a text that is much longer.
_LONGEST_TEXT = 8000


def wrong_dimensions(subject: Subject, made: int) -> Finding | None:
    held = subject.inventory.dimensions
    if not held or held == made:
        return None
    message = (
        f"{subject.settings.embedder!r} makes vectors of {made} dimensions, "
        f"but the stored ones have {held}"
    )
    return Finding("problem", f"{subject.key}.embedder", message, _fix(subject))


async def check_own_vectors(subject: Subject) -> Finding | None:
    """The test that searches make, on each of several records. None if it shows nothing."""
    if not (subject.embedder and (target := subject.target) and target.embedder):
        return None
    key, name, prefix = f"{subject.key}.embedder", target.embedder.name, target.embedder.prefix

    async def embed(text: str) -> Vector:
        return (await subject.embed([text]))[0]

    try:
        sample = await target.do(partial(sample_of, target.store, prefix))
    except BackendError:  # Credentials that may search need not be allowed to list.
        return None
    subject.has_own_digests = any(prefix_of(record, prefix) is not None for record in sample)
    test = partial(judge, name=name, prefix=prefix, embed=embed, only_searches=True)
    # One stale vector among sound ones is a difference in versions, which `sync` mends.
    own = [record for record in sample if prefix_of(record, prefix) is not None]
    verdicts = [await test([record]) for record in own or sample]
    same = sum(verdict.is_same for verdict in verdicts)
    subject.is_same_model = bool(same)
    if wrong := next((verdict.mismatch for verdict in verdicts if verdict.mismatch), None):
        message = f"{name!r} made only some of the stored vectors" if same else wrong
        fix = f"Restore `embedders.{name}`, or `sync` to a new index with this one."
        return Finding(
            "problem",
            key,
            message,
            "`sync` from a keyword backend to a new index." if same else fix,
        )
    return Finding("ok", key, f"{name!r} made the {same} stored vectors tested") if same else None


async def check_model(subject: Subject, others: Sequence[Subject]) -> Finding | None:
    if subject.is_same_model or not (subject.embedder and any(s.vector for s in subject.sample)):
        return None
    key, name = f"{subject.key}.embedder", subject.settings.embedder
    examples = await _examples(subject, others)
    if not examples:
        return Finding("ok", key, f"{name!r} has the right size; no stored text to compare it on")
    scores = [await _closest(subject, vector, source) for vector, source in examples]
    typical = median(scores)
    evidence = f"cosine {typical:.2f} on {len(scores)} stored texts"
    has_texts = all(source.text for _, source in examples)
    related = _RELATED if has_texts else _RELATED_TO_A_TITLE
    if max(scores) < related:
        message = f"{name!r} is not the model that made the stored vectors ({evidence})"
        return Finding("problem", key, message, _fix(subject))
    if min(scores) < _RELATED_TO_A_TITLE and has_texts:
        message = f"{name!r} made only some of the stored vectors ({evidence})"
        return Finding("warning", key, message, "Embed every document again with one model.")
    if max(scores) < SAME_MODEL and has_texts:
        message = f"{name!r} comes only near the stored vectors ({evidence})"
        fix = f"That is expected if other text was embedded than is stored. If not: {_fix(subject)}"
        return Finding("warning", key, message, fix)
    return Finding("ok", key, f"{name!r} matches the stored vectors ({evidence})")


def _fix(subject: Subject) -> str:
    section = f"embedders.{subject.settings.embedder}"
    return f"Set `{section}` to the model that made them, or build a new index with this one."


async def _examples(subject: Subject, others: Sequence[Subject]) -> list[tuple[Vector, Specimen]]:
    """Stored vectors, each with a document that has its text, perhaps in another backend."""
    pairs = [(specimen, specimen) for specimen in subject.sample]
    for other in others:
        if any(source.text for _, source in pairs):
            break
        if found := await match(Side.configured(subject), Side.configured(other)):
            # Several chunks under one id do not have the vector of their whole.
            pairs += [(a[0], b[0]) for a, b in found.twins.values() if len(a) == 1]
    usable = [(holder.vector, source) for holder, source in pairs if holder.vector and source.query]
    usable = [example for example in usable if example[1].text] or usable
    return usable[:: max(1, len(usable) // _TEXTS)][:_TEXTS]


async def _closest(subject: Subject, stored: Vector, source: Specimen) -> float:
    configured = subject.broker.embedders[str(subject.settings.embedder)].document_prefix
    best = -1.0
    for prefix in dict.fromkeys((configured, *USUAL_PREFIXES)):
        for text in dict.fromkeys(filter(None, _compositions(source))):
            [made] = await subject.embed([prefix + text[:_LONGEST_TEXT]])
            best = max(best, cosine(made, stored))
            if best >= SAME_MODEL:
                return best
    return best


def _compositions(source: Specimen) -> Iterator[str]:
    yield f"{source.title} {source.text}".strip()
    yield source.text
    yield source.title
    yield f"{source.title}\n{source.text}".strip()
    # LlamaIndex puts the metadata first.
    heading = [f"{last_name(p)}: {v}" for p, v in source.leaves.items() if _is_meta(p)]
    if heading:
        yield "\n".join([*heading, "", source.text])


def _is_meta(path: str) -> bool:
    return f"{NODE}.metadata." in path
