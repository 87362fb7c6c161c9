"""Plug-ins with one setting of each kind. They are only ever loaded, never built."""

from typing import Any

from pydantic import Field, SecretStr

from search_broker.settings.remote import RemoteSettings
from search_broker.settings.section import Section
from search_broker.settings.services import BackendSettings, EmbedderSettings
from search_broker.settings.url import Url
from search_broker.settings.values import ConfigPath


class Login(Section):
    username: str
    password: SecretStr


class Engine:
    class Settings(BackendSettings, RemoteSettings):
        index: str = "docs"
        login: Login | None = None
        path: ConfigPath | None = None
        replicas: Url | list[Url] | None = None
        fields: str | list[str] = "text"
        boosts: dict[str, float] = Field(default_factory=dict)
        template: dict[str, Any] = Field(default_factory=dict)


class Model:
    class Settings(EmbedderSettings):
        pass
