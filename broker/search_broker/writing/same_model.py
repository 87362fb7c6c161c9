"""Whether an embedder made an index's vectors: stored text is embedded again, and compared.

The text may be any tenant's, so no verdict or error quotes it, or the id of its document.
"""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple

from msgspec.structs import replace

from search_broker.model.contracts import Vector
from search_broker.model.errors import BackendError, Fault
from search_broker.model.vectors import cosine
from search_broker.model.writing import Record, Selection, Store
from search_broker.writing.digests import READY_PREFIX, prefix_of
from search_broker.writing.embedding import DocumentEmbedder, EmbedderFailed
from search_broker.writing.records import content_of

SAME_VECTOR = 0.95
"""The least cosine between two runs of one model. With 8-bit weights, MiniLM's vector for a single
word can be only 0.96 from its own. Models that were tuned from the same base stay under 0.8."""
TRUSTED_FOR = 180.0
"""In seconds. A model can be swapped behind a running broker."""
USUAL_PREFIXES = ("", "passage: ", "search_document: ")

# Servers cut a text at 128 tokens or more, each where it likes. This much proves no other model.
_NEVER_CUT, _SAME_IF_CUT = 400, 0.7
_SAMPLE, _TRIES = 8, 3


class Verdict(NamedTuple):
    """With neither field set, nothing could be verified, and the models' names decide."""

    is_same: bool = False
    mismatch: str | None = None

    def require_no_mismatch(self) -> None:
        if self.mismatch:
            way_out = "restore it, or `sync` to a new index with this one"
            raise BackendError(f"{self.mismatch}: {way_out}", Fault.REJECTED)


async def sample_of(store: Store, prefix: str) -> list[Record]:
    """A few records with vectors that an embedder made for us, the shortest text first."""
    keys: list[str] = []
    async with aclosing(store.find(Selection(), fields=False)) as pages:
        for record in await anext(pages, None) or ():
            # The digest of a blank record is that of its id.
            if record.digest and prefix_of(replace(record, fields={}), prefix) is None:
                keys.append(record.id)
    if not keys:
        return []
    spread = Selection(keys=keys[:: math.ceil(len(keys) / _SAMPLE)])
    found = [record async for page in store.find(spread, vectors=True) for record in page]
    usable = [r for r in found if r.vector is not None and not prefix_of(r, READY_PREFIX)]
    return sorted(filter(content_of, usable), key=lambda record: len(content_of(record)))


async def judge(
    sample: Sequence[Record],
    name: str,
    prefix: str,
    embed: Callable[[str], Awaitable[Vector]],
    *,
    only_searches: bool = False,
) -> Verdict:
    """`embed` adds no prefix. Settings that only search may leave the prefix out."""
    may_guess = only_searches and not prefix
    prefixes = USUAL_PREFIXES if may_guess else (prefix,)
    known = [(r, used) for r in sample if (used := prefix_of(r, *prefixes)) is not None]
    if sample and not known and not may_guess:
        why = f"the stored vectors were made with another `embedders.{name}.document_prefix`"
        return Verdict(mismatch=why)
    evidence = None
    for record, used in known[:_TRIES]:
        text, stored = used + content_of(record), record.vector or ()
        made = await embed(text)
        if (likeness := cosine(made, stored)) >= SAME_VECTOR:
            return Verdict(is_same=True)
        if len(made) != len(stored):
            evidence = f"{len(made)} dimensions, not {len(stored)}"
            break
        if len(text) <= _NEVER_CUT or likeness < _SAME_IF_CUT:
            evidence = f"cosine {likeness:.2f}"
    why = f"embedder {name!r} is not the model that made the stored vectors ({evidence})"
    return Verdict(mismatch=evidence and why)


async def judge_for_writing(sample: Sequence[Record], embedder: DocumentEmbedder) -> Verdict:
    async def embed(text: str) -> Vector:
        try:
            return (await embedder.embed([text.removeprefix(embedder.prefix)]))[0]
        except BackendError as error:  # A service may quote the text in the detail.
            raise EmbedderFailed(error.reason, error.fault) from None

    return await judge(sample, embedder.name, embedder.prefix, embed)
