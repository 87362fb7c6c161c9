"""Fragments of a text, with the words that match a query marked."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice

import regex

from search_broker.plugin import MATCH_END, MATCH_START
from search_broker_adapters.analysis import NAME, UNSPACED
from search_broker_adapters.local.analysis import analysed
from search_broker_adapters.local.folder import Layout

_MAX_FRAGMENTS = 3
_CONTEXT = 60
_FRAGMENT = 160

_WORD = regex.compile(f"{NAME}|{UNSPACED}", regex.V1)
_SPACE = re.compile(r"\s")


class Highlighter:
    """Serves one search. tantivy's own snippets would show terms, not what was written."""

    def __init__(self, layout: Layout, terms: Mapping[str, Iterable[str]]) -> None:
        wanted = {name: set(found) for name, found in terms.items()}

        @cache
        def is_match(word: str) -> bool:
            has = analysed(word, layout)
            return any(not found.isdisjoint(has[name].split()) for name, found in wanted.items())

        self._is_match = is_match

    def fragments(self, texts: Iterable[str]) -> list[str]:
        found = (fragment for text in texts for fragment in self._fragments(text))
        return list(islice(found, _MAX_FRAGMENTS))

    def _fragments(self, text: str) -> Iterator[str]:
        text = text.replace(MATCH_START, "").replace(MATCH_END, "")
        end = 0
        for word in _WORD.finditer(text):
            if word.start() >= end and self._is_match(word[0]):
                start = max(end, word.start() - _CONTEXT)
                if start > end:
                    start = _next_space(text, start, word.start())
                end = max(start + _FRAGMENT, word.end())
                end = _next_space(text, end, end + _CONTEXT)
                marked = _WORD.sub(self._marked, text[start:end])
                yield marked.replace(MATCH_END + MATCH_START, "").strip()

    def _marked(self, word: regex.Match[str]) -> str:
        return f"{MATCH_START}{word[0]}{MATCH_END}" if self._is_match(word[0]) else word[0]


def _next_space(text: str, position: int, limit: int) -> int:
    """Where to cut, so as not to split a word."""
    space = _SPACE.search(text, position, limit)
    return space.start() if space else limit
