"""One search's corpora, and what is known of how similar each is to the query."""

from collections.abc import Hashable, Mapping, Sequence

from search_broker.model.results import MergedBy
from search_broker.ranking.corpora import in_turn, merge
from search_broker.search.context import SearchContext
from search_broker.search.federation.ballots import Ballot


class Corpora:
    """Built from the first pass: after feedback, cosines are no longer to the query."""

    def __init__(self, ballots: Sequence[Ballot], context: SearchContext) -> None:
        self.orders: dict[str, Sequence[str]] = {}
        """The fused order of each corpus that has hits, if there are several."""
        self._ballots, self._context = ballots, context
        self._cosines: dict[Hashable, dict[str, Sequence[float]]] | None = None
        self._estimated: set[str] = set()

    def merge(self, orders: Mapping[str, Sequence[str]]) -> tuple[list[str], dict[str, float]]:
        self.orders = dict(orders)
        context = self._context
        values = self._comparable() or {c: in_turn(len(o), context.k) for c, o in orders.items()}
        weighted = {context.layout.corpus_of[name] for name, w in context.weights.items() if w}
        return merge(orders, {c: values[c] if c in weighted else () for c in orders})

    def merged_by(self) -> dict[str, MergedBy]:
        if not self.orders or not self._comparable():
            return dict.fromkeys(self.orders, "turns")
        return {c: "estimate" if c in self._estimated else "similarity" for c in self.orders}

    def lacking(self, model: Hashable) -> list[str]:
        """The corpora with no similarities from this embedder."""
        known = self._by_model().get(model, {})
        return [corpus for corpus in self.orders if corpus not in known]

    def add_estimate(self, model: str, corpus: str, cosines: Sequence[float]) -> None:
        self._by_model().setdefault(model, {})[corpus] = cosines
        self._estimated.add(corpus)

    def _comparable(self) -> Mapping[str, Sequence[float]] | None:
        known = self._by_model()
        return next((known[model] for model in known if not self.lacking(model)), None)

    def _by_model(self) -> dict[Hashable, dict[str, Sequence[float]]]:
        if self._cosines is None:
            self._cosines, context = {}, self._context
            for ballot in self._ballots:
                if ballot.ranked.text == context.text and (cosines := ballot.cosines()):
                    backend = ballot.answer.backend
                    # With no embedder, one vector from the caller stands for one model.
                    model = backend.settings.embedder or tuple(
                        context.vectors.get(backend.name, ())
                    )
                    self._cosines.setdefault(model, {}).setdefault(backend.corpus, cosines)
        return self._cosines
