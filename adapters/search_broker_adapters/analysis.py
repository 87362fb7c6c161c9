"""What a text's terms are, for the embedded backend and for the OpenSearch indexes that we create.

1. The text is put in NFKC, and what is `SILENT` is taken out.
2. Each `WORD` is a term, and so is each distinct part of it that one of `PARTS` finds. A query is
   treated the same way, so an exact form matches more of its terms than the parts alone do.
3. Terms lose their `JOINERS` and case. Stop words are dropped. The rest lose their accents, and are
   stemmed by Snowball.
4. A query whose every `PLAIN_WORD` is a stop word is matched against a second field that has them.
   In the first they would count towards a text's length, which ranks worse.

Each pattern means the same to Java and to the `regex` package's version 1. None nests an unbounded
repeat, which would overflow Java's stack. Java tries a pattern's parts in order, so most begin
with a redundant one that decides ASCII quickly. Changing any of this needs a new `VERSION`.
"""

from typing import Literal

VERSION = 1
OUTDATED = "has an older text analysis: a rebuild would find more, such as parts of identifiers"

Language = Literal[
    "arabic", "danish", "dutch", "english", "finnish", "french", "german", "greek", "hungarian",
    "italian", "norwegian", "portuguese", "romanian", "russian", "spanish", "swedish", "tamil",
    "turkish", "none",
]  # fmt: skip

LONGEST_TERM = 255

# Scripts that do not set words apart: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED_RANGES = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
UNSPACED = rf"[[^\x00-\u0e00]&&[{UNSPACED_RANGES}]&&[\p{{L}}\p{{N}}\p{{M}}]]"
SPACED = rf"[[a-z][[\p{{L}}\p{{N}}\p{{M}}]&&[^{UNSPACED_RANGES}]]]"

# Soft hyphens, stray accents, Hebrew and Arabic vowel signs, and possessives.
SILENT = (
    r"[[^(-z]&&['\u2019\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]]"
    rf"(?:(?<!['\u2019])|(?<=[\p{{L}}\p{{N}}].)[sS](?!{SPACED}))"
)

PLAIN_WORD = f"{SPACED}+|{UNSPACED}"

_DOT = rf"\.(?!(?<!{SPACED}{{2}}\.)\p{{L}}(?!{SPACED}))"  # Not between initials, as in "e.g."
NAME = rf"{SPACED}++(?:(?:-|_++|::|{_DOT}){SPACED}++){{0,15}}(?:(?:\+\+|#)(?!\p{{L}}))?"
"""A plain word, or one such as `billing.audit_trail`, `E-4210` or `C++`."""

WORD = rf"(?=([a-z]++(?= )|(?! )(?:{NAME}|{UNSPACED}{{1,2}})))(?:{UNSPACED}|\1)"
"""Its group is the word. Overlapping pairs stand in for words, as in Lucene's CJK analyzer."""

PARTS = (
    r"([^.:]++)",  # audit_trail in billing.audit_trail
    r"([^-.:]++)",  # C++ in C++-style, max_age in max_age-based
    r"(?<![^-_.:])(\p{L}++-\p{N}++)",  # E-4210 in E-4210-B
    r"([^-_.:+#]++)",  # AsyncClient in AsyncClient_v2
    # HTTP and Server in HTTPServer, but URLs whole
    r"([a-z]++$|[^-_.:+#]+?(?:(?<=\p{Ll})(?=\p{Lu})|(?=\p{Lu}\p{Ll}{2})|(?![^-_.:+#])))",
    rf"\A({UNSPACED})",  # Some words are one character.
)

JOINERS = r"[-_.:](?:(?<!\p{N}.)[-_.:]*+|[-_.:]*+(?!\p{N}))"
"""Between digits they stay, or 3.2.10 would be 3.21.0."""


def has_stop_words(language: str) -> bool:
    return language not in ("arabic", "greek", "romanian", "tamil", "turkish", "none")


def needs_accents(language: str) -> bool:
    """Whether terms are also stemmed with their accents on.

    Dropping accents before stemming lets `eleve` find `élève`. But most stemmers need the accents
    to know an ending, as in `información`, so those languages are indexed both ways.
    """
    return language not in ("english", "none")
