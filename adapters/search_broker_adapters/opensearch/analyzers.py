"""Our text analysis as index settings, made only of what a stock server has."""

from collections.abc import Mapping
from functools import cache
from itertools import chain
from typing import Any, get_args
from unicodedata import normalize

from search_broker.plugin import CONTEXT_FIELDS
from search_broker.plugin.remote_store import mark_in
from search_broker_adapters import analysis

# Only we map these subfields, so naming them in a search changes nothing on another's index.
CONTEXT_SUBFIELD = "broker_words"
STOP_SUBFIELD = "broker_stop_words"
CONTEXT_SEARCH_FIELDS = [
    f"{path}.{subfield}"
    for path in CONTEXT_FIELDS
    for subfield in (CONTEXT_SUBFIELD, STOP_SUBFIELD)
]

_PREFIX = "broker_"
_COPY = "\ue002"


def can_analyse(language: str) -> bool:
    """Any other `language` names an analyzer of the server's, which is used as it is."""
    return language == "standard" or language in get_args(analysis.Language)


def analysis_mark(language: str) -> dict[str, Any]:
    return {"analysis": analysis.VERSION, "language": language} if can_analyse(language) else {}


def analysed_language(mappings: Mapping[str, Any]) -> str | None:
    """The language of our analyzers, if the index has them."""
    return mark_in(mappings.get("_meta")).get("language")


def language_of(mapping: Mapping[str, Any]) -> str:
    return str(mapping.get("analyzer", "standard")).removeprefix(_PREFIX)


def stop_word_fields(search_fields: list[str]) -> list[str]:
    """With the same boosts. A pattern that ends in `*` covers its own."""
    parts = (field.partition("^") for field in search_fields)
    return [f"{path}.{STOP_SUBFIELD}{c}{boost}" for path, c, boost in parts if path[-1:] != "*"]


def text_mapping(language: str, has_our_analyzers: bool) -> dict[str, Any]:
    if not has_our_analyzers:
        return {"type": "text", "analyzer": language}
    mapping: dict[str, Any] = {"type": "text", "analyzer": _PREFIX + language}
    if analysis.has_stop_words(_ours(language)):
        ways = {"analyzer": f"{_PREFIX}plain", "search_analyzer": f"{_PREFIX}only_stop_words"}
        mapping["fields"] = {STOP_SUBFIELD: {"type": "text", "index_options": "freqs", **ways}}
    return mapping


def index_settings(language: str) -> dict[str, Any]:
    if not can_analyse(language):
        return {}
    name, language = _PREFIX + language, _ours(language)
    filters = dict(_FILTERS)
    stop, stem = [], ["asciifolding"]
    if language != "none":
        filters["stem"] = {"type": "snowball", "language": language.title()}
        stem.append("stem")
    if analysis.needs_accents(language):
        ways = {"filters": ["asciifolding, stem", "stem"], "preserve_original": False}
        filters["stem_both_ways"] = {"type": "multiplexer", **ways}
        stem = ["stem_both_ways"]
    analyzers = {}
    if analysis.has_stop_words(language):
        filters["stop_words"] = {"type": "stop", "stopwords": f"_{language}_"}
        stop = ["stop_words"]
        analyzers[f"{_PREFIX}plain"] = _analyzer("plain_words", ["lowercase", "short"])
        # The query is followed by a copy of itself as one token, which no stop filter drops. It
        # is split into words if it is the first token left, and otherwise nothing is kept.
        steps = ["lowercase", "stop_words", "limit", "words_of_copy", "split"]
        analyzers[f"{_PREFIX}only_stop_words"] = _analyzer("plain_words", steps, "copy")
    parts = ["parts", "remove_duplicates", "pad", "pad_single", "split", "joiners", "short"]
    # Most stop words can go before the costly steps.
    analyzers[name] = _analyzer("words", [*stop, *parts, "lowercase", *stop, *stem])
    return {
        "analysis": {
            "char_filter": {
                "nfkc": {"type": "mapping", "mappings": _nfkc_rules()},
                "silent": _replacing(analysis.SILENT, ""),
                "copy": _replacing(r"(?s)\A.+", f"$0{_COPY}$0"),
            },
            "tokenizer": {
                "words": _finding(analysis.WORD),
                "plain_words": _finding(f"(?s)({analysis.PLAIN_WORD}|{_COPY}.*)"),
            },
            "filter": filters,
            "analyzer": analyzers,
        }
    }


def _ours(language: str) -> str:
    return "none" if language == "standard" else language


def _analyzer(tokenizer: str, filters: list[str], *char_filters: str) -> dict[str, Any]:
    char_filter = ["nfkc", "silent", *char_filters]
    return {"char_filter": char_filter, "tokenizer": tokenizer, "filter": filters}


def _finding(pattern: str) -> dict[str, Any]:
    return {"type": "pattern", "pattern": pattern, "group": 1}


def _replacing(pattern: str, replacement: str) -> dict[str, str]:
    return {"type": "pattern_replace", "pattern": pattern, "replacement": replacement}


@cache
def _nfkc_rules() -> list[str]:
    """Only the ICU plug-in has NFKC. This is the part of it outside the large, rare blocks."""
    rules = {"İ": "I", _COPY: " "}
    blocks = range(0xA0, 0x3400), range(0xFB00, 0xFB50), range(0xFE70, 0xFFEF)
    for character in map(chr, chain(*blocks)):
        composed = normalize("NFKC", character)
        for form in (character, normalize("NFD", character)):
            if form != composed:
                rules[form] = composed.replace("İ", "I")
    for kana in map(chr, chain(range(0x3041, 0x3100), range(0xFF66, 0xFF9E))):
        for voicing in "\u3099\u309a\uff9e\uff9f":
            if len(composed := normalize("NFKC", kana + voicing)) == 1:
                rules[kana + voicing] = composed
    return [f"{_escaped(form)}=>{_escaped(composed)}" for form, composed in rules.items()]


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\u{ord(each):04x}" for each in text)


_FILTERS: Mapping[str, Mapping[str, Any]] = {
    "parts": {"type": "pattern_capture", "patterns": analysis.PARTS},
    # Parts share their word's position, so they would be scored as synonyms, all as one term.
    # `split` gives a position of its own to each token that it trims. It also narrows the
    # highlight of a token that is as long as its source, which only the first of a pair should be.
    "pad": _replacing(rf"\A(?!{analysis.UNSPACED}).++", "$0" + " " * 32),
    "pad_single": _replacing(rf"\A{analysis.UNSPACED}\z", "$0 "),
    "split": {
        "type": "word_delimiter",
        "split_on_case_change": False,
        "split_on_numerics": False,
        "type_table": [f"{_escaped(sign)} => ALPHA" for sign in "-_.:+#"],
    },
    "joiners": _replacing(analysis.JOINERS, ""),
    "short": {"type": "length", "max": analysis.LONGEST_TERM},
    "words_of_copy": _replacing(rf"(?s)\A[^{_COPY}].*|(?!{analysis.SPACED}).", " "),
}
