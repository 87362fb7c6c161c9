"""What a hit is called in the judgments."""

from collections.abc import Collection, Mapping

from search_broker.ranking.identity import keys_of


class Naming:
    """Its id, or `CORPUS:ID` if the judgments say so or another corpus has taken the id."""

    def __init__(self, judged: Mapping[str, str]) -> None:
        self._judged, self._spelling = judged, dict(judged)
        self._holders: dict[str, str] = {}
        self._graded: Collection[str] = ()
        self.ambiguous: set[str] = set()
        """Ids that were judged for a query which found them in several corpora."""

    def next_query(self, graded: Collection[str]) -> None:
        self._holders, self._graded = {}, graded

    def names_corpus(self, corpus: str) -> bool:
        return any(id.startswith(f"{corpus}:") for id in self._judged)

    def judged(self, id: object, corpus: str) -> str:
        return qualified if (qualified := f"{corpus}:{id}") in self._judged else str(id)

    def name(self, id: object, corpus: str) -> str:
        id = self.judged(id, corpus)
        name = self._spelling.setdefault(keys_of([id])[0], id)
        if self._holders.setdefault(name, corpus) == corpus:
            return name
        if name in self._graded:
            self.ambiguous.add(name)
        return f"{corpus}:{name}"
