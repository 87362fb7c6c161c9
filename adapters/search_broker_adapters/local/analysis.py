"""From text to terms, by the shared definition or the one that an older index was built with."""

import re
import unicodedata
from collections import Counter
from functools import cache

import regex
from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from search_broker_adapters import analysis
from search_broker_adapters.local.folder import Layout

_SILENT = regex.compile(analysis.SILENT, regex.V1)
_WORD = regex.compile(analysis.WORD, regex.V1)
_PLAIN_WORD = regex.compile(analysis.PLAIN_WORD, regex.V1)
_PARTS = [regex.compile(pattern, regex.V1) for pattern in analysis.PARTS]
_JOINERS = regex.compile(analysis.JOINERS, regex.V1)
_FOLDED, _STOP = "folded", "stop"
# Some stemmers leave nothing of some words, and spaces cannot set that apart.
_EMPTY_STEM = "\0"
_MOST_REMEMBERED_BYTES, _BYTES_A_RUN = 32 << 20, 160

_UNSPACED_RUN = re.compile(f"[{analysis.UNSPACED_RANGES}]+")
_OLDER_LONGEST_TERM_BYTES = 256


def analysed(text: str, layout: Layout, is_query: bool = False) -> dict[str, str]:
    """By the name of each of the layout's analyzers, its terms with spaces between them."""
    text, language = _normalised(text), layout.language or "none"
    if not layout.analysis:
        text = _UNSPACED_RUN.sub(_characters_and_pairs, text)
        return {name: _joined(each.analyze(text)) for name, each in analyzers(layout).items()}
    known = _VOCABULARIES.get(language)
    if known is None or known.size > _MOST_REMEMBERED_BYTES:
        known = _VOCABULARIES[language] = _Vocabulary(language)
    terms = known.terms(text.split())
    if is_query and terms.get(_STOP) and not all(map(known.is_stop, _PLAIN_WORD.findall(text))):
        terms[_STOP] = ""
    return terms


def _joined(terms: list[str]) -> str:
    return " ".join([term or _EMPTY_STEM for term in terms])


def _normalised(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("İ", "I")
    return text if text.isascii() and "'" not in text else _SILENT.sub("", text)


class _Vocabulary(dict[str, str]):
    """The folded terms of each run between spaces, since stemming costs more than looking up.

    No word spans a space. Nothing is ever removed, so threads can share it.
    """

    def __init__(self, language: str) -> None:
        self.size = 0
        self._analyzers = _analyzers(language, False)
        self._others = {name: dict[str, str]() for name in self._analyzers if name != _FOLDED}

    def terms(self, runs: list[str]) -> dict[str, str]:
        terms = {_FOLDED: " ".join(filter(None, map(self.__getitem__, runs)))}
        for name, known in self._others.items():
            terms[name] = " ".join(filter(None, map(known.get, runs)))
        return terms

    def is_stop(self, word: str) -> bool:
        return not self._analyzers[_FOLDED].analyze(word)

    def __missing__(self, run: str) -> str:
        forms = _forms(run)
        for name, known in self._others.items():
            text = forms
            if name == _STOP:
                text = " ".join(filter(self.is_stop, _PLAIN_WORD.findall(run)))
            if text:
                known[run] = self._analysed(name, text, run)
        self[run] = terms = self._analysed(_FOLDED, forms, run)
        return terms

    def _analysed(self, name: str, text: str, run: str) -> str:
        terms = _joined(self._analyzers[name].analyze(text))
        self.size += _BYTES_A_RUN + 2 * (len(run) + len(terms))
        return run if terms == run else terms


_VOCABULARIES: dict[str, _Vocabulary] = {}


def _forms(text: str) -> str:
    """Each word, and each distinct part of it."""
    terms = []
    for word in _WORD.findall(text):
        if word.isalpha() and word[1:].islower() and word.isascii():  # Most words have no parts.
            terms.append(word)
            continue
        forms = dict.fromkeys([word, *(part for each in _PARTS for part in each.findall(word))])
        terms += [_JOINERS.sub("", form) for form in forms]
    return " ".join(term for term in terms if len(term) <= analysis.LONGEST_TERM)


def _characters_and_pairs(match: re.Match[str]) -> str:
    run = match[0]
    return " ".join(("", *run, *map(str.__add__, run, run[1:]), ""))


def query_terms(text: str, layout: Layout) -> dict[str, Counter[str]]:
    """By analyzer, how often the query has each term."""
    found = analysed(text.encode(errors="replace").decode(), layout, is_query=True)
    by_name = {name: Counter(terms.split()) for name, terms in found.items() if terms}
    for counts in by_name.values():
        if _EMPTY_STEM in counts:
            counts[""] = counts[_EMPTY_STEM]  # As it was stored when tantivy did the stemming.
    return by_name


def analyzers(layout: Layout) -> dict[str, TextAnalyzer]:
    """The ways in which a text is indexed, by name. A field scores by the best of them."""
    return _analyzers(layout.language or "none", not layout.analysis)


@cache
def _analyzers(language: str, is_older: bool) -> dict[str, TextAnalyzer]:
    def build(*steps: Filter) -> TextAnalyzer:
        builder = TextAnalyzerBuilder(Tokenizer.simple() if is_older else Tokenizer.whitespace())
        if is_older:
            builder = builder.filter(Filter.remove_long(_OLDER_LONGEST_TERM_BYTES))
        for step in (Filter.lowercase(), *steps):
            builder = builder.filter(step)
        return builder.build()

    stop = [Filter.stopword(language)] if analysis.has_stop_words(language) else []
    stem = [] if language == "none" else [Filter.stemmer(language)]
    by_name = {_FOLDED: build(*stop, Filter.ascii_fold(), *stem)}
    if analysis.needs_accents(language):
        by_name["accented"] = build(*stop, *stem)
    if stop and not is_older:
        by_name[_STOP] = build()
    return by_name
