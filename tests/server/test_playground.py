"""The playground in Chromium, served by the real sidecar in front of stand-in backends."""

import html
import shutil
from contextlib import asynccontextmanager

import pytest
import yaml
from playwright.async_api import async_playwright, expect

from tests.support.conda import skip_outside_ci
from tests.support.sidecar import sidecar, until
from tests.support.stub import Stub, hang, reply

HOSTILE = '<img src="x" onerror="document.title=1"><script>document.title=1</script> &amp; \'é\''
expect.set_options(timeout=20_000)


def hits(ids):
    found = [
        {"id": id, "score": 9 - n, "fields": {"title": id.upper()}} for n, id in enumerate(ids)
    ]
    return {"hits": found}


@pytest.fixture(scope="module")
async def browser():
    if not (path := shutil.which("chromium")):
        missing = "no chromium on PATH: `apt-get install chromium` enables these tests"
        skip_outside_ci(missing)
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield await playwright.chromium.launch(executable_path=path, args=flags)


@asynccontextmanager
async def serving(folder, **settings):
    async with Stub(hits("abc")) as one, Stub(hits("dbe")) as two:
        backends = {
            name: {"type": "http", "url": stub.url, "filters": True}
            for name, stub in (("one", one), ("two", two))
        }
        # With so small a depth, the backends' lists are spread over two fused pages.
        settings = {"timeout": "30s", "depth": 3, "backends": backends, **settings}
        async with sidecar(folder, settings) as server:
            server.one, server.two = one, two
            yield server


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    async with serving(tmp_path_factory.mktemp("playground")) as server:
        yield server


@pytest.fixture
def server(running):
    running.one.handler, running.two.handler = hits("abc"), hits("dbe")
    return running


@asynccontextmanager
async def visit(browser, server, refusals=()):
    """Also checks that the page stays on its origin, and logs nothing but these statuses."""
    async with await browser.new_context() as context:
        page, errors = await context.new_page(), []
        page.requests = []
        page.on("request", lambda request: page.requests.append(request))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: errors.append(message.text))
        await page.goto(f"{server.url}/?q=first")
        yield page
    assert all(request.url.startswith(f"{server.url}/") for request in page.requests)
    assert [e for e in errors if not any(f"status of {n}" in e for n in refusals)] == []


@pytest.fixture
async def page(browser, server):
    async with visit(browser, server) as page:
        await shows(page, "BADCE")
        yield page


def column(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def shows(page, titles, name="Fused"):
    await expect(column(page, name).locator(".title")).to_have_text(list(titles))


async def ask(page, query):
    await page.get_by_label("Query").fill(query)
    await page.keyboard.press("Enter")


async def test_each_list_stands_beside_the_fused_one_and_a_hit_is_marked_in_all(page):
    await shows(page, "ABC", "one")
    await shows(page, "DBE", "two")
    await expect(column(page, "one").locator(".status")).to_contain_text("ok ·")
    await column(page, "one").get_by_text("B", exact=True).hover()
    await expect(page.locator(".same .title")).to_have_text(["B"] * 3)
    await column(page, "two").locator("summary").first.focus()
    await expect(page.locator(".same .title")).to_have_text(["D"] * 2)


async def test_a_hit_explains_its_rank(page):
    why = page.locator("[open] .why")
    await expect(why).to_contain_text("Number 1, with a fused score of 0.03226")
    await column(page, "Fused").locator("summary").nth(1).press("Enter")
    await expect(why.locator("li")).to_have_text(
        ["one ranked it 1, scoring 9 +0.01639", "two did not return it +0"]
    )


async def test_the_knobs_change_the_ranking_and_the_yaml(page):
    await page.get_by_label("Weight of two").fill("3")
    await shows(page, "BDEAC")
    await page.get_by_label("k", exact=True).fill("0")
    await shows(page, "DBAEC")
    await page.get_by_text("minmax", exact=True).click()
    await shows(page, "DBACE")
    assert yaml.safe_load(await page.locator("#yaml").inner_text()) == {
        "fusion": {"method": "minmax", "k": 0},
        "backends": {"one": {"weight": 1}, "two": {"weight": 3}},
    }


async def test_a_dragged_slider_searches_once_it_rests(page):
    page.requests.clear()
    await page.get_by_label("k", exact=True).evaluate("""slider => {
        for (let k = 50; k > 0; k--) {
            slider.value = k;
            slider.dispatchEvent(new Event("input", {bubbles: true}));
        }
    }""")
    await expect(page.locator(".fused .about")).to_have_text("rrf · k = 1")
    assert {request.post_data_json["fusion"]["k"] for request in page.requests} == {1}


async def test_dropping_a_backend_is_not_degradation(page):
    await page.get_by_role("switch", name="one").uncheck()
    await shows(page, "DBE")
    await expect(column(page, "one")).to_contain_text("Switched off")
    await expect(page.locator("#degraded")).to_be_hidden()
    await page.get_by_role("switch", name="two").uncheck()
    await expect(page.get_by_role("alert")).to_contain_text("Every backend is off")


async def test_a_newer_query_abandons_the_older_and_history_returns_to_it(page, server):
    server.one.handler = hang
    server.one.requests.clear()
    await ask(page, "slow")
    await until(lambda: server.one.requests)
    server.one.handler = server.two.handler = hits("z")
    async with page.expect_event("requestfailed") as abandoned:
        await ask(page, "a & b")
    assert (await abandoned.value).post_data_json["query"] == "slow"
    await shows(page, "Z")
    assert page.url.endswith("/?q=a+%26+b")
    await page.go_back()
    await expect(page.locator("#summary")).to_contain_text("“slow”")


async def test_failures_are_named(browser, server):
    server.two.handler = reply({}, status=400)
    async with visit(browser, server, refusals=[400, 502]) as page:
        await shows(page, "ABC")
        await expect(page.locator("#degraded")).to_contain_text("two: error")
        server.one.handler = server.two.handler
        await ask(page, "second")
        await expect(page.get_by_role("alert")).to_contain_text("one: error")
        await shows(page, "")
        for text, message in [("{", "not valid JSON"), ("[]", "Bad Request")]:
            await page.get_by_label("Filter").fill(text)
            await page.keyboard.press("Enter")
            await expect(page.get_by_role("alert")).to_contain_text(message)


async def test_document_text_is_only_text(page, server):
    fields = {"title": HOSTILE, "text": HOSTILE}
    server.one.handler = server.two.handler = {"hits": [{"id": HOSTILE, "fields": fields}]}
    await ask(page, HOSTILE)
    await shows(page, [HOSTILE])
    await expect(page.locator(".fused .snippet")).to_have_text(HOSTILE)
    await expect(page.locator("body img, body script")).to_have_count(0)


async def test_highlights_are_only_text_and_a_rerank_score_is_told(page):
    async def embellish(route):
        answer = await (await route.fetch()).json()
        fragment = f"{html.escape(HOSTILE)}<mark>{html.escape('<mark>')}</mark>"
        answer["hits"][0] |= {"highlights": {"text": [fragment]}, "rerank_score": 0.75}
        await route.fulfill(json=answer | {"stages": {"rerank": {"status": "ok", "took_ms": 12}}})

    await page.route("**/v1/search", embellish)
    await ask(page, "second")
    await expect(page.locator("[open] .snippet")).to_have_text(f"{HOSTILE}<mark>")
    await expect(page.locator("[open] .snippet *")).to_have_text(["<mark>"])
    await expect(page.locator("[open] .verdict")).to_contain_text("rerank score of 0.75")
    await expect(page.locator("#summary")).to_contain_text("rerank ok in 12 ms")


async def test_it_fits_a_phone(page):
    await page.set_viewport_size({"width": 360, "height": 700})
    assert await page.locator("html").evaluate("root => root.scrollWidth") == 360


async def test_it_asks_for_a_key_and_a_scope_only_when_the_server_does(browser, page, tmp_path):
    await expect(page.get_by_label("API key")).to_be_hidden()
    await expect(page.locator("#scope")).to_be_hidden()
    access = {"api_keys": ["sesame"], "scope_headers": {"tenant": "X-Tenant"}}
    async with (
        serving(tmp_path, server=access) as server,
        visit(browser, server, refusals=[400, 401]) as page,
    ):
        for key, message in [("wrong", "did not accept"), ("sesame", "X-Tenant must be sent")]:
            await page.get_by_label("API key").fill(key)
            await page.keyboard.press("Enter")
            await expect(page.get_by_role("alert")).to_contain_text(message)
        await page.get_by_label("X-Tenant").fill("東京")
        await page.keyboard.press("Enter")
        await shows(page, "BADCE")
        assert "東京" in str(server.one.requests[-1].json)
        await page.reload()
        await expect(page.get_by_label("API key")).to_be_focused()
        await expect(page.get_by_label("API key")).to_be_empty()
