"""Text that spells a number or a boolean exactly."""

import math
from contextlib import suppress

from search_broker.model.filters import Value
from search_broker.model.keys import spelling
from search_broker.model.kinds import WHOLE_NUMBERS


def spelt_by(text: str) -> Value:
    """The number or boolean that is spelt just so, or else the text: 007 and 3.10 are text."""
    with suppress(ValueError):
        number = float(text) if "." in text else int(text)
        fits = number in WHOLE_NUMBERS if isinstance(number, int) else math.isfinite(number)
        if fits and spelling(number) == text:
            return number
    return {"true": True, "false": False}.get(text, text)
