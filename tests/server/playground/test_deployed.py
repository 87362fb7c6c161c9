"""The playground on real engines, with a key, and behind real nginx."""

import asyncio
import json
import re

import pytest
from playwright.async_api import expect

from search_broker.indexing.run import index_files
from search_broker.settings.load import load_dict
from tests.support import nginx
from tests.support.playground import (
    answering,
    box,
    button,
    column,
    enter,
    hits,
    opened,
    serving,
    shows,
    visit,
)
from tests.support.sidecar import sidecar
from tests.support.stub import Stub

GUIDE = "# Guide\n\n" + "".join(
    f"## {heading}\n\n{text} {'And so on. ' * 30}\n\n"
    for heading, text in [
        ("Unpacking", "Open the box."),
        ("Wiring", "Crimp <b>it</b> &amp; the lug."),
        ("Starting", "Press the switch."),
    ]
)


def embed(request):
    vectors = [[1, text.count("fan"), text.count("lug")] for text in request.json["input"]]
    return {"data": [{"index": n, "embedding": each} for n, each in enumerate(vectors)]}


@pytest.fixture(scope="module")
async def engines(tmp_path_factory, opensearch_url, new_name):
    folder = tmp_path_factory.mktemp("engines")
    fans = [
        {"id": f"f{n}", "title": f"Fan {n}", "text": "A fan.", "year": 2020 + n % 2}
        | {"tags": ["quiet", "small"] if n < 8 else ["quiet"]}
        for n in range(58)
    ]
    (folder / "fans.jsonl").write_text("\n".join(map(json.dumps, fans)))
    (folder / "guide.md").write_text(GUIDE)
    async with Stub(embed) as model:
        settings = {
            "timeout": "30s",
            "embedders": {"model": {"type": "openai", "url": model.url, "model": "counts"}},
            "backends": {
                "keyword": {"type": "opensearch", "url": opensearch_url, "index": new_name()},
                "vector": {"type": "local-vector", "path": str(folder / "v"), "embedder": "model"},
            },
        }
        await index_files(load_dict(settings), [folder / "fans.jsonl", folder / "guide.md"])
        async with sidecar(folder, settings) as server:
            yield server


async def test_the_total_and_facets_that_filter(browser, engines):
    async with visit(browser, engines.url, "q=fan") as page:
        summary = page.locator("#summary")
        await expect(summary).to_contain_text("58 keyword matches")
        await expect(column(page, "keyword").locator(".about")).to_contain_text("its top 50")
        await button(page, "+ tags").click()
        await button(page, "small 8").click()
        await button(page, "quiet 8").click()
        await button(page, "+ year").click()
        await button(page, "2021 4").click()
        await expect(summary).to_contain_text(" 4 keyword matches")
        await expect(page.locator("#hits .hit")).to_have_count(4)
        await expect(page.get_by_role("button", pressed=True)).to_have_count(3)
        await button(page, "small 4").click()
        await expect(summary).to_contain_text("29 keyword matches")
        await expect(box(page, "Filter")).to_have_value('{"tags": "quiet", "year": 2021}')
        await enter(page, "Filter", '{"yeer": 2021}')
        await expect(column(page)).to_contain_text("None of them has yeer")


async def test_a_chunk_has_its_headings_marks_and_neighbours(browser, engines):
    async with visit(browser, engines.url, "q=lug") as page:
        best = page.locator("#hits .hit").first
        await expect(best.locator(".name")).to_contain_text(re.compile("Guide . Wiring"))
        await expect(best.locator(".snippet")).to_contain_text("<b>it</b> &amp; the lug")
        await best.locator("summary").click()
        await expect(best.locator("dd mark")).to_have_text(["lug"])
        await button(page, "Show its neighbours").click()
        await expect(best.locator(".neighbour")).to_contain_text(["the box", "the switch"])
        await expect(best.locator("dd b, .snippet b")).to_have_count(0)
        await page.get_by_role("switch", name="feedback").check()
        await expect(best).to_contain_text("feedback left it at 1, after a second vector search")
        await expect(page.locator("#yaml pre")).to_have_text("feedback: true")


async def test_the_address_has_the_scope_and_never_the_key(browser, tmp_path):
    access = {"api_keys": ["sesame"], "scope_headers": {"tenant": "X-Tenant"}}
    async with (
        serving(tmp_path, {"one": {}}, server=access) as server,
        visit(browser, answering(server, one=hits("ab")).url, "q=first&k=7", [400, 401]) as page,
    ):
        for key, message in [("wrong", "did not accept"), ("sesame", "X-Tenant must be sent")]:
            await enter(page, "API key", key)
            await expect(page.get_by_role("alert")).to_contain_text(message)
        await enter(page, "X-Tenant", "東京")
        await shows(page, "AB")
        assert "東京" in str(server.stubs["one"].requests[-1].json)
        assert "sesame" not in page.url + await page.content()
        await page.reload()
        await expect(box(page, "API key")).to_be_focused()
        await expect(box(page, "API key")).to_be_empty()
        await enter(page, "API key", "sesame")
        await shows(page, "AB")
        await expect(page.locator("#pipeline")).to_have_text("rrf · k = 7")


async def test_it_streams_under_a_prefix_behind_the_gateway(browser, tmp_path, monkeypatch):
    shipped = (nginx.CHECKOUT / "deploy/nginx/gateway.conf").read_text()
    (moved := tmp_path / "deploy/nginx/gateway.conf").parent.mkdir(parents=True)
    moved.write_text(shipped.replace("location /", "location /search/"))
    monkeypatch.setattr(nginx, "CHECKOUT", tmp_path)
    landed = asyncio.Event()

    async def late(request):
        await landed.wait()
        return hits("b")

    access = {"behind_gateway": True, "scope_headers": {"tenant": "X-Tenant-Id"}}
    user = {"username": "acme", "password": nginx.PASSWORDS["acme"]}
    async with serving(tmp_path, {"one": {}, "two": {}}, server=access) as server:
        answering(server, one=hits("ab"), two=late)
        with nginx.gateway(server.port, server.port) as url:
            search = "q=first&scope.X-Tenant-Id=globex"
            async with visit(browser, f"{url}/search", search, http_credentials=user) as page:
                await shows(page, "AB")
                landed.set()
                await shows(page, "BA")
                await expect(await opened(page, "B")).to_contain_text("two ranked it 1")
                await enter(page, "k", "7")
                assert page.url.startswith(f"{url}/search/?q=first")
        assert server.stubs["one"].requests[0].json["filter"] == {"tenant": {"$in": ["acme"]}}
