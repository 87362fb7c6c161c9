"""How to reach a service over HTTP."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from search_broker.settings.section import Section
from search_broker.settings.url import Url
from search_broker.settings.values import ExistingPath, Size


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
        raise ValueError("is not a valid header name")
    return name


def _header_value(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()  # A secret read from a file ends in a newline.
    if not re.fullmatch(r"[\t -~]*", value):
        raise ValueError("should be one line of printable ASCII, since it is sent as a header")
    return SecretStr(value)


def _proxy(value: Any, info: ValidationInfo) -> Url | None:
    if value is None or isinstance(value, Url):
        return value
    if value == "env":
        found = {_proxy_in_environment(url) for url in getattr(info.data.get("url"), "each", ())}
        if len(found) > 1:
            raise ValueError("the environment gives the replicas different proxies: name one")
        return next(iter(found), None)
    if not str(value).lower().startswith(("http://", "https://")):
        raise ValueError("should be `env`, or one URL that starts with http:// or https://")
    return Url(str(value))


def _proxy_in_environment(url: Url) -> Url | None:
    from urllib.request import getproxies, proxy_bypass  # slow to import

    parts, proxies = urlsplit(url.reveal()), getproxies()
    found = proxies.get(parts.scheme) or proxies.get("all")
    if not found or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    try:
        return Url(found if "://" in found else f"http://{found}")
    except ValueError as error:
        raise ValueError(f"the environment's proxy {error}") from None


_OneUrl = Annotated[str, WithJsonSchema({"type": "string", "x-kind": "URL"})]
Proxy = Annotated[
    Url | None, BeforeValidator(_proxy, json_schema_input_type=_OneUrl | Literal["env"] | None)
]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[SecretStr, AfterValidator(_header_value)]


class RemoteSettings(Section):
    """How to reach a service over HTTP."""

    url: Url
    """The service's address, or a list of replicas. Credentials in it are never shown."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Sent with every request. The values are treated as secrets."""
    ca_cert: ExistingPath | None = None
    """PEM certificates to trust instead of the usual authorities."""
    client_cert: ExistingPath | None = None
    """A PEM certificate to present to the service."""
    client_key: ExistingPath | None = None
    """The private key of `client_cert`, unless that file holds it too."""
    verify_tls: bool = True
    """Whether to check the service's certificate."""
    max_reply_size: Size = 64 << 20
    """A longer reply is an error."""
    proxy: Proxy = None
    """An HTTP proxy's URL, or `env` to obey `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.
    Credentials in it are never shown."""
    auth: SkipJsonSchema[Any] = Field(default=None, exclude=True, repr=False)
    """An `httpx.Auth` object, given to `from_dict`."""

    def for_each_url(self) -> list[Self]:
        """These settings once for each address. The broker builds a plug-in from each."""
        return [self.model_copy(update={"url": url}) for url in self.url.each]

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.client_key and not self.client_cert:
            raise ValueError("`client_key` needs `client_cert`")
        return self

    @field_validator("auth")
    @classmethod
    def _is_an_auth_flow(cls, auth: Any) -> Any:
        # Known by its method, so that reading settings does not import httpx.
        if auth is not None and (isinstance(auth, type) or not hasattr(auth, "async_auth_flow")):
            raise ValueError("should be an httpx.Auth object, which only Python can give")
        return auth
