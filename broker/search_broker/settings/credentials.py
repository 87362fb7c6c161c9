"""Ways of logging in that several engines share."""

import re
from base64 import b64encode
from typing import ClassVar, Self
from urllib.parse import unquote, unquote_plus

from pydantic import SecretStr, field_validator, model_validator

from search_broker.settings.section import Section


def basic_auth(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


class BasicAuthSettings(Section):
    """A user and a password for a service over HTTP."""

    username: str | None = None
    """The user for basic authentication."""
    password: SecretStr | None = None
    """The password for basic authentication."""

    @model_validator(mode="after")
    def _has_whole_credentials(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("username and password go together")
        return self

    def authorization(self) -> dict[str, str]:
        """The headers to give `HttpClient`."""
        if not (self.username and self.password):
            return {}
        return {"authorization": basic_auth(self.username, self.password.get_secret_value())}

    def secrets(self) -> set[str]:
        return super().secrets() | {value.split()[-1] for value in self.authorization().values()}


class ConnectionSettings(Section):
    """How a database's own driver reaches it."""

    schemes: ClassVar[tuple[str, ...]]
    """What `url` may start with. A suffix such as `+srv` is always allowed."""

    url: SecretStr
    """A connection string, which also holds any credentials and TLS options. It is never shown."""

    @field_validator("url")
    @classmethod
    def _is_a_connection_string(cls, secret: SecretStr) -> SecretStr:
        url = secret.get_secret_value().strip()
        scheme, separator, rest = url.partition("://")
        if not separator or re.sub(r"\+\w+$", "", scheme) not in cls.schemes:
            raise ValueError(f"should start with {cls.schemes[0]}://")
        # A driver would read part of such a password as an address, and quote it in errors.
        if re.search(r"#|[/?@].*@", rest):
            raise ValueError("should have any / ? # or @ in a password or option percent-encoded")
        return SecretStr(url)

    def secrets(self) -> set[str]:
        url = self.url.get_secret_value()
        found = re.findall(r"^[^:]*://[^:@/]*:([^@/]+)@", url)
        found += re.findall("(?i)password=([^&]+)", url)
        return super().secrets() | {f(each) for each in found for f in (str, unquote, unquote_plus)}
