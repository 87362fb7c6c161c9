"""Keeping secrets out of text that services and plug-ins wrote."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

_MAX_LENGTH = 300
# Replacing every "1" because a URL ends in "?v=1" would hide nothing and garble everything.
_SHORTEST_SECRET = 4
_USERINFO = re.compile(r"(?<=://)[^/\s]{1,2048}@")


class Scrubber:
    """Makes one short line of a message, without the configured secrets."""

    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {
            spelling
            for secret in secrets
            if len(secret) >= _SHORTEST_SECRET
            for spelling in (secret, quote(secret), quote_plus(secret), json.dumps(secret)[1:-1])
        }
        self._secrets = sorted(spellings, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        # Before cutting, or the cut could leave half a secret that no longer matches.
        for secret in self._secrets:
            text = text.replace(secret, "***")
        line = " ".join(_USERINFO.sub("***@", text[: 16 * _MAX_LENGTH]).split())
        return line if len(line) <= _MAX_LENGTH else line[: _MAX_LENGTH - 1] + "…"
