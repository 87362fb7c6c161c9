"""Addresses, which often hold credentials."""

import re
from base64 import b64encode
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit

from pydantic_core import CoreSchema, core_schema


class Url:
    """An http(s) URL that is safe to print. Only `reveal` gives its credentials away.

    It may be the first of several replicas, which `each` lists.
    """

    __slots__ = ("_parts", "_replicas", "_text")

    def __init__(self, text: str, *replicas: str) -> None:
        self._replicas = tuple(map(Url, replicas))
        self._text = text.strip()
        if not self._text.lower().startswith(("http://", "https://")):
            raise ValueError("should be a URL that starts with http:// or https://")
        if re.search(r"[\s#\x00-\x1f\x7f]", self._text):
            raise ValueError("should have no space or # in it (write them as %20 and %23)")
        try:
            self._parts = urlsplit(self._text)
            _ = self._parts.port
        except ValueError:
            # urllib's own message quotes the "port", which is often the start of a password.
            raise ValueError(
                "has an invalid host or port (in a password, percent-encode / ? [ and ])"
            ) from None
        if not self._parts.hostname:
            raise ValueError("should name a host, as in http://localhost:9200")

    @property
    def each(self) -> "tuple[Url, ...]":
        return (Url(self._text), *self._replicas)

    def reveal(self) -> str:
        """The URL as it was typed, credentials and all."""
        return self._text

    def secrets(self) -> set[str]:
        """Its password and query values, in each spelling that a server might echo."""
        user, password = self._parts.username or "", self._parts.password or ""
        found = {secret for replica in self._replicas for secret in replica.secrets()}
        if user or password:
            credential = password or user  # A user name on its own is a token.
            basic = b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
            found |= {credential, unquote(credential), basic}
        for parameter in self._parts.query.split("&"):
            value = parameter.split("=", 1)[-1]
            found |= {value, unquote(value), unquote_plus(value)}
        return found - {""}

    def __str__(self) -> str:
        return ", ".join(url._masked() for url in self.each)

    def _masked(self) -> str:
        scheme, authority, path, query, _ = self._parts
        _, at, host = authority.rpartition("@")
        shown = f"{scheme}://{'***@' if at else ''}{host}{path}"
        if not query:
            return shown
        parameters = (parameter.partition("=") for parameter in query.split("&"))
        return f"{shown}?" + "&".join(f"{name}=***" if eq else "***" for name, eq, _ in parameters)

    def __repr__(self) -> str:
        return f"Url({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and (self._text, self._replicas) == (
            other._text,
            other._replicas,
        )

    def __hash__(self) -> int:
        return hash(self._text)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        def validate(value: Any) -> Url:
            if isinstance(value, list | tuple) and value:
                return cls(*map(str, value))
            return value if isinstance(value, cls) else cls(str(value))

        return core_schema.no_info_plain_validator_function(
            validate,
            serialization=core_schema.to_string_ser_schema(when_used="unless-none"),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        one = {"type": "string", "x-kind": "URL", "pattern": "^[hH][tT][tT][pP][sS]?://."}
        return {"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]}
