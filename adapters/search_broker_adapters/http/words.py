"""Text for an engine that reads operators in a query and cannot be told not to."""

from unicodedata import category

# Inside a word these belong to it: v1.2, e-mail, don't. Persian and Hindi spell with the last two.
_JOINERS = "-._'\u2019\u200c\u200d"
_OPERATORS = frozenset({"AND", "OR", "NOT"})


def plain_words(text: str) -> str:
    """Only letters, marks and digits are kept, so no engine's own escaping has to be known."""
    spaced = "".join(c if category(c)[0] in "LMN" or c in _JOINERS else " " for c in text)
    words = filter(None, (word.strip(_JOINERS) for word in spaced.split()))
    return " ".join(word.lower() if word in _OPERATORS else word for word in words)
