"""The built-in adapters keep the contract that is asked of plug-ins."""

from contextlib import aclosing

import pytest

from search_broker.plugin import CandidateList
from search_broker.settings.registry import plugin_class
from search_broker.testing import FakeBackend
from search_broker.testing.contract import AdapterContract
from search_broker.testing.corpus import BEST_FIRST, write_corpus
from tests.support.sidecar import sidecar
from tests.support.stub import refused_url


def opened(settings):
    adapter = plugin_class("backends", settings["type"])
    return aclosing(adapter(adapter.Settings(**settings)))


async def filled(settings):
    async with opened(settings) as adapter:
        await write_corpus(adapter)
    return settings


class BuiltIn(AdapterContract):
    """`new_index` gives the settings for an index that does not exist yet."""

    @pytest.fixture(scope="class")
    @classmethod
    def anyio_backend(cls):
        return "asyncio"

    @pytest.fixture(scope="class")
    @classmethod
    async def settings(cls, new_index):
        return await filled(new_index())

    @pytest.fixture
    async def adapter(self, settings):
        async with opened(settings) as adapter:
            yield adapter

    @pytest.fixture
    async def broken(self, new_index):
        async with opened(new_index()) as adapter:
            yield adapter


class TestOpenSearch(BuiltIn):
    @pytest.fixture(scope="class")
    @classmethod
    def new_index(cls, opensearch_url, new_name):
        return lambda: {"type": "opensearch", "url": opensearch_url, "index": new_name()}


class TestQdrant(BuiltIn):
    @pytest.fixture(scope="class")
    @classmethod
    def new_index(cls, qdrant_url, new_name):
        return lambda: {"type": "qdrant", "url": qdrant_url, "collection": new_name()}


class TestEmbedded(BuiltIn):
    @pytest.fixture(scope="class", params=["local-keyword", "local-vector"])
    @classmethod
    def new_index(cls, request, tmp_path_factory):
        return lambda: {"type": request.param, "path": tmp_path_factory.mktemp("index")}


class TestHttp(BuiltIn):
    @pytest.fixture(scope="class")
    @classmethod
    def new_index(cls):
        return lambda: {"type": "http", "url": refused_url()}

    @pytest.fixture(scope="class")
    @classmethod
    async def settings(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("sidecar")
        inner = await filled({"type": "local-keyword", "path": str(folder / "index")})
        async with sidecar(folder, {"backends": {"inner": inner}}) as running:
            yield {"type": "http", "url": f"{running.url}/v1/search", "filters": True}


class Stubborn(FakeBackend):
    async def search(self, query):
        try:
            return await super().search(query)
        except BaseException:
            return CandidateList(self.hits)


@pytest.mark.parametrize(
    ("test", "adapter", "arguments"),
    [
        ("the_best_come_first", FakeBackend(*sorted(BEST_FIRST)), []),
        ("the_limit_keeps_the_best", FakeBackend("a", "c"), []),
        ("no_match_is_an_empty_list", FakeBackend("a"), ["*"]),
        ("cancellation_is_obeyed_and_does_no_harm", Stubborn(*BEST_FIRST), []),
        ("a_failure_is_never_an_empty_list", FakeBackend(), []),
        (
            "a_filter_is_exact_and_applies_before_the_limit",
            FakeBackend(*BEST_FIRST, enforces_filters=True),
            [{"tenant": "acme"}],
        ),
    ],
)
async def test_the_contract_catches_a_faulty_adapter(test, adapter, arguments):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        await getattr(AdapterContract(), f"test_{test}")(adapter, *arguments)
