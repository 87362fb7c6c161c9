"""A similarity for a corpus that has none, from embedding its best few hits."""

from collections.abc import Mapping
from itertools import chain

from search_broker.model.vectors import cosine
from search_broker.ranking.corpora import extended
from search_broker.search.backend.embedding import QueryEmbedder
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage
from search_broker.search.stages.texts import text_of

_HITS = 3
# About what the smallest models read.
_LONGEST_TEXT = 1200


class Estimate(Stage):
    window = 0

    def __init__(self, embedders: Mapping[str, QueryEmbedder]) -> None:
        self._embedders = embedders

    def applies_to(self, results: ResultSet, context: SearchContext) -> bool:
        return "turns" in results.corpora.merged_by().values()

    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome:
        corpora = results.corpora
        name = max(self._embedders, key=lambda name: -len(corpora.lacking(name)))
        best = {corpus: corpora.orders[corpus][:_HITS] for corpus in corpora.lacking(name)}
        await results.fill(list(chain(*best.values())))
        texts = {key: text_of(results.fields(key))[:_LONGEST_TEXT] for key in chain(*best.values())}
        texts = {key: text for key, text in texts.items() if text}
        for corpus, keys in best.items():
            if texts.keys().isdisjoint(keys):
                return Outcome(0, "skipped", f"the hits of {corpus!r} have no text to embed")
        embedder = self._embedders[name]
        limits = context.limits(embedder.settings)
        query, _ = await embedder.embed(context.text, context, limits)
        vectors = await embedder.embed_documents(list(texts.values()), limits)
        cosines = {key: cosine(query, each) for key, each in zip(texts, vectors, strict=True)}
        for corpus, keys in best.items():
            found = [cosines[key] for key in keys if key in cosines]
            corpora.add_estimate(name, corpus, extended(found, context.depth))
        results.fuse()
        return Outcome(len(texts))
