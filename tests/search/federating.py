"""Backends for tests of corpora and shards."""

from msgspec.structs import replace

from search_broker.plugin import Candidate, Counts, Embedder, EmbedderSettings
from tests.fakes import Fake


class Scored(Fake):
    """`Scored(a=0.9, b=0.5)`. `more` is what its lists say besides."""

    def __init__(self, traits=None, more=None, /, **scores):
        hits = (Candidate(id, score, {"text": id}) for id, score in scores.items())
        super().__init__(*hits, **traits or {})
        self.more = more or {}

    async def search(self, query):
        more = self.more if query.counting else self.more | {"counts": None}
        return replace(await super().search(query), **more)


def cosines(**scores):
    return Scored({"needs_vector": True}, {"to_cosine": float}, **scores)


def counting(total, facets=None, **traits):
    return Scored({"can_count": True, **traits}, {"counts": Counts(total, True, facets or {})}, a=1)


class Letters(Embedder):
    """A text is as near the query `x` as its share of x's."""

    Settings = EmbedderSettings
    texts = []  # noqa: RUF012

    def __init__(self, settings):
        pass

    async def embed(self, texts):
        self.texts += texts
        return [[text.count("x"), len(text) - text.count("x")] for text in texts]


LETTERS = {"embedders": {"letters": {"type": f"{__name__}:Letters"}}}
