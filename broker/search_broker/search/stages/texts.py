"""The text that stands for a hit, where no setting names its fields."""

from collections.abc import Mapping
from typing import Any

from search_broker.model.filters import elements


def text_of(fields: Mapping[str, Any]) -> str:
    """What `index` would embed, or else all that it says."""
    others = [value for name, value in fields.items() if name != "id"]
    for values in ([fields.get("title"), fields.get("text")], others):
        if text := " ".join(each for each in elements(values) if isinstance(each, str)).strip():
            return text
    return ""
