"""Backends that are separate corpora or shards, and the settings that `check` proposes."""

import random

import pytest

from search_broker import Broker
from search_broker.diagnosis.run import check
from search_broker.settings.load import load_dict
from tests.support.embedding_service import EmbeddingService


def documents(topic, ids):
    words = [f"{topic}{number}" for number in range(400)]
    return [
        {"id": id, "text": " ".join(random.Random(f"{topic}{id}").sample(words, 12))} for id in ids
    ]


@pytest.fixture
async def setup(tmp_path):
    class Setup(dict):
        async def fill(self, **contents):
            """A name that ends in `v` is a vector backend."""
            for name, added in contents.items():
                kind = {"type": "local-vector", "embedder": "e"} if name[-1] == "v" else {}
                self.setdefault(name, {"type": "local-keyword", "path": tmp_path / name, **kind})
                async with Broker.from_dict(self.settings({name: self[name]})) as broker:
                    await broker.upsert(added)

        def settings(self, backends):
            has_vectors = any("embedder" in each for each in backends.values())
            return {**(service.settings() if has_vectors else {}), "backends": backends}

        async def faults(self):
            findings = await check(load_dict(self.settings(self)), timeout=60)
            return [finding for finding in findings if finding.level != "ok"]

        async def repaired(self):
            """The settings that the findings propose, which must leave nothing to find."""
            changes = {}
            for finding in await self.faults():
                changes |= finding.change["backends"]
            self.update({name: self[name] | change for name, change in changes.items()})
            assert await self.faults() == []
            return changes

    async with EmbeddingService() as service:
        yield Setup()


@pytest.mark.parametrize("first_id", [0, 100])
async def test_separate_corpora_are_named_and_never_told_to_sync(setup, first_id):
    shop, help = documents("s", range(30)), documents("h", range(first_id, first_id + 30))
    await setup.fill(shop=shop, help=help, shopv=shop, helpv=help)
    assert await setup.repaired() == {name: {"corpus": name[:4]} for name in setup}


async def test_alike_backends_with_no_id_in_common_are_shards(setup):
    await setup.fill(**{name: documents("s", range(n, 90, 3)) for n, name in enumerate("abc")})
    assert await setup.repaired() == {name: {"shard_of": "a-all"} for name in "abc"}

    await setup.fill(c=documents("s", [0, 3]))
    [finding] = await setup.faults()
    assert (finding.level, finding.key) == ("warning", "backends.c.shard_of")
    assert "a and c are shards of a-all, but both have 2 of" in finding.message


async def test_shards_by_topic_are_known_by_a_whole_backend_and_compared_with_it_as_one(setup):
    eu, us = documents("e", range(30)), documents("u", range(30, 60))
    await setup.fill(euv=eu, usv=us, keyword=eu + us)
    assert await setup.repaired() == {name: {"shard_of": "euv-all"} for name in ("euv", "usv")}

    await setup.fill(keyword=documents("e", [99]))
    [finding] = await setup.faults()
    assert finding.message == "keyword and euv-all disagree: 1 only in keyword ('99')"
    assert "search-broker sync" not in finding.fix


async def test_two_indexes_may_be_split_differently(setup):
    all = documents("s", range(60))
    await setup.fill(a=all[:30], b=all[30:], av=all[30:45], bv=all[45:], cv=all[:30])
    for backend in setup.values():
        backend["shard_of"] = backend["type"]
    assert await setup.faults() == []
