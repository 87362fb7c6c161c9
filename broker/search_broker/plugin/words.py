"""Text for an engine that reads operators in a query and cannot be told not to."""

import re
from unicodedata import category

# Inside a word these belong to it: v1.2, e-mail, don't. Persian and Hindi spell with the last two.
_JOINERS = "-._'\u2019\u200c\u200d"
# Tokenizers keep 10,000 and 3,14 whole, and the same in Arabic and full-width forms.
_IN_A_NUMBER = re.compile(r"(?<=\d)[,\u066b\u066c\uff0c\uff0e](?=\d)")
_OPERATORS = frozenset({"AND", "OR", "NOT"})


def plain_words(text: str) -> str:
    """Only letters, marks and digits are kept, so no engine's own escaping has to be known."""
    inside_numbers = {found.start() for found in _IN_A_NUMBER.finditer(text)}
    spaced = "".join(
        c if category(c)[0] in "LMN" or c in _JOINERS or at in inside_numbers else " "
        for at, c in enumerate(text)
    )
    words = filter(None, (word.strip(_JOINERS) for word in spaced.split()))
    return " ".join(word.lower() if word in _OPERATORS else word for word in words)
