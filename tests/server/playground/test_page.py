"""The playground in front of two stand-in backends."""

import asyncio
import json
import re

import pytest
import yaml
from playwright.async_api import expect

from search_broker import Broker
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
from tests.support.sidecar import until
from tests.support.stub import reply

HOSTILE = '<img src="x" onerror="document.title=1"><script>document.title=1</script> &amp; \'é\''


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    # With so small a depth, the backends' lists are spread over two fused pages.
    async with serving(tmp_path_factory.mktemp("two"), {"one": {}, "two": {}}, depth=3) as server:
        yield server


@pytest.fixture
def server(running):
    return answering(running, one=hits("abc"), two=hits("dbe"))


@pytest.fixture
async def page(browser, server):
    async with visit(browser, server.url) as page:
        await shows(page, "BADCE")
        yield page


async def test_each_list_stands_beside_the_fused_one_and_a_hit_is_marked_in_all(page):
    await shows(page, "ABC", "one")
    await shows(page, "DBE", "two")
    await expect(column(page, "one").locator(".status")).to_have_text("ok")
    await expect(column(page, "one").locator(".about")).to_have_text("http · its top 3")
    await expect(page.locator("#degraded")).to_be_hidden()
    await column(page, "one").get_by_text("B", exact=True).hover()
    await expect(page.locator(".same .title")).to_have_text(["B"] * 3)
    await column(page, "two").locator("summary").first.focus()
    await expect(page.locator(".same .title")).to_have_text(["D"] * 2)


async def test_votes_ties_and_rescaling_are_explained(page):
    body = await opened(page, "D")
    await expect(body).to_contain_text("Number 3, with a fused score of 0.01639")
    await expect(body.locator(".votes li")).to_have_text(
        ["one did not return it +0", "two ranked it 1, scoring 9 1 / (60 + 1) +0.01639"]
    )
    await expect(body.locator(".steps")).to_contain_text(
        re.compile("tie with number 2.*first seen in two, at 1")
    )
    await opened(page, "B")
    await page.get_by_text("minmax", exact=True).click()
    await expect(body.locator(".sum").first).to_contain_text("0.5000 (8 rescaled by minmax)")


async def test_the_address_holds_the_whole_search(page):
    async def is_the_tuned_search():
        await shows(page, "DBACE")
        await expect(box(page, "Weight of two")).to_have_value("3.33")
        await expect(box(page, "Filter")).to_have_value('{"year": 2022}')
        await expect(page.get_by_role("radio", name="minmax")).to_be_checked()
        await expect(page.locator("[open] .verdict")).to_contain_text("Number 3")

    await box(page, "Weight of two").fill("3.33")
    await page.get_by_text("minmax", exact=True).click()
    await enter(page, "Filter", '{"year": 2022}')
    await shows(page, "DBACE")
    await opened(page, "A")
    await page.reload()
    await is_the_tuned_search()
    await button(page, "Reset").click()
    await shows(page, "BADCE")
    await expect(box(page, "Weight of two")).to_have_value("1")
    assert page.url.endswith("/?q=first&open=a")
    await enter(page, "Query", "second")
    await page.evaluate("history.go(-2)")
    await expect(box(page, "Query")).to_have_value("first")
    await is_the_tuned_search()


async def test_enter_in_the_filter_searches_for_the_query_in_the_box(page, server):
    await box(page, "Query").fill("second")
    await enter(page, "Filter", '{"n": 9007199254740993}')
    await expect(page.locator("#summary")).to_contain_text("“second”")
    asked = server.stubs["one"].requests[-1].json
    assert asked["query"] == "second" and "9007199254740993" in str(asked["filter"])


async def test_the_yaml_and_the_request_give_the_ranking_that_is_shown(browser, server, tmp_path):
    boost = '[{"filter": {"title": {"$in": ["C", "${x}"]}}, "factor": 3}]'
    search = f"q=first&k=0&weight.two=3.33&diversity=0.01&boost={boost}"
    clipboard = ["clipboard-read", "clipboard-write"]
    async with visit(browser, server.url, search, permissions=clipboard) as page:
        await shows(page, "CDBEA")
        await expect(page.locator("#yaml figcaption span")).to_have_text(
            [
                "Add to the file, in place of any fusion, boost, diversity",
                "Add to backends.two, in place of any weight",
            ]
        )
        copied = []
        for copy in await page.locator(".snippet-box button").all():
            await copy.click()
            await expect(copy).to_have_text("Copied")
            copied.append(await page.evaluate("navigator.clipboard.readText()"))
    top, weight, request = copied
    text = yaml.safe_dump(server.settings).replace("  two:\n", f"  two:\n    {weight}") + top
    (tmp_path / "broker.yaml").write_text(text)
    async with Broker.from_yaml(tmp_path / "broker.yaml") as broker:
        assert [hit.id for hit in (await broker.search("first", limit=3)).hits] == list("cdb")
        assert broker.settings.backends["two"].weight == 3.33
        assert broker.settings.boost[0].filter == json.loads(boost)[0]["filter"]
    answer = (await server.http.post("/v1/search", content=request)).json()
    assert [hit["id"] for hit in answer["hits"]] == list("cdbea")


async def test_a_dragged_slider_searches_once_it_rests(page):
    page.requests.clear()
    await box(page, "k, slider").evaluate("""slider => {
        for (let k = 50; k > 0; k--) {
            slider.value = k;
            slider.dispatchEvent(new Event("input", {bubbles: true}));
        }
    }""")
    await expect(page.locator("#pipeline")).to_have_text("rrf · k = 1")
    assert {r.post_data_json["fusion"]["k"] for r in page.requests if r.post_data} == {1}


async def test_dropping_a_backend_is_not_degradation(page):
    await page.get_by_role("switch", name="one").uncheck()
    await shows(page, "DBE")
    await expect(column(page, "one")).to_contain_text("Switched off")
    await expect(page.locator("#degraded")).to_be_hidden()
    await expect(page.locator("#yaml")).to_have_text("Remove backends.one.")
    await page.get_by_role("switch", name="two").uncheck()
    await expect(page.get_by_role("alert")).to_contain_text("Every backend is off")


async def test_a_newer_query_abandons_the_older(page, server):
    steps = []

    async def never(request):
        steps.append("asked")
        try:
            await asyncio.Event().wait()
        finally:
            steps.append("cancelled")

    answering(server, one=never)
    await enter(page, "Query", "slow")
    await until(lambda: steps)
    answering(server, one=hits("z"), two=hits("z"))
    await enter(page, "Query", "a & b")
    async with asyncio.timeout(20):  # sooner than the search's own deadline
        await until(lambda: "cancelled" in steps)
    await shows(page, "Z")
    assert page.url.endswith("/?q=a+%26+b")


async def test_hits_show_as_they_land_and_keep_the_focus(browser, server):
    landed = asyncio.Event()

    async def late(request):
        await landed.wait()
        return hits("dbe")

    async with visit(browser, answering(server, two=late).url) as page:
        await shows(page, "ABC")
        await expect(page.locator("#summary")).to_contain_text("so far · waiting for two")
        await expect(column(page, "two").locator(".status")).to_have_text("pending")
        await expect(page.locator("#degraded")).to_be_hidden()
        body = await opened(page, "B")
        await expect(body).to_contain_text("two is still to answer")
        landed.set()
        await shows(page, "BADCE")
        await expect(body).to_contain_text("two ranked it 2")
        await expect(page.locator(":focus .title")).to_have_text("B")


async def test_failures_and_bad_input_are_named(browser, server):
    answering(server, two=reply({}, status=400))
    async with visit(browser, server.url, "q=first&k=many", refusals=[400, 502]) as page:
        alert = page.get_by_role("alert")
        await expect(alert).to_have_text("k must be a number, not “many”.")
        await enter(page, "k", "60")
        await shows(page, "ABC")
        await expect(page.locator("#degraded")).to_contain_text("two: error")
        answering(server, one=reply({}, status=400))
        await enter(page, "Query", "second")
        await expect(alert).to_contain_text("one: error")
        await shows(page, "")
        for text, message in [("{", "not valid JSON"), ("[]", "array"), ('{"a":1,"a":2}', "'a'")]:
            await enter(page, "Filter", text)
            await expect(alert).to_contain_text(message)


async def test_an_open_hit_has_every_field_whole_and_only_as_text(page, server):
    long = "word " * 2000 + "end"
    fields = {"title": HOSTILE, "text": long, HOSTILE: {"n": 2**63 - 1, "tags": [HOSTILE, None]}}
    untitled = {"id": "x", "fields": {"undefined": {"innerHTML": HOSTILE}}}
    found = {"hits": [{"id": HOSTILE, "fields": fields}, untitled]}
    answering(server, one=found, two=found)
    await enter(page, "Query", HOSTILE)
    await shows(page, [HOSTILE, "x"])
    body = await opened(page, HOSTILE, "two")
    names = ["id", "title", "text", f"{HOSTILE}.n", f"{HOSTILE}.tags"]
    tags = json.dumps([HOSTILE, None], ensure_ascii=False)
    await expect(body.locator("dt")).to_have_text(names)
    await expect(body.locator("dd")).to_have_text([HOSTILE, HOSTILE, long, str(2**63 - 1), tags])
    await expect(page.locator("body img, body script")).to_have_count(0)


async def test_a_filter_that_removes_everything_says_so_and_offers_fields(page, server):
    def by_year(request):
        return hits("" if "yeer" in request.json.get("filter", {}) else "ab", year=2022)

    answering(server, one=by_year, two=by_year)
    await enter(page, "Filter", '{"yeer": 2022}')
    await expect(column(page)).to_contain_text(re.compile("removed everything.*them has yeer"))
    await expect(column(page, "one").locator(".status")).to_have_text("empty")
    await button(page, '{"year": 2022}').click()
    await shows(page, "AB")
    answering(server, one=hits(""), two=hits(""))
    await enter(page, "Query", "second")
    await expect(column(page)).to_contain_text("No matches, with or without the filter")


async def test_it_follows_the_file(page, server):
    await enter(page, "Weight of one", "2")
    await shows(page, "BACDE")
    two = server.settings["backends"]["two"] | {"weight": 0.25}
    try:
        await server.reload(server.settings | {"backends": {"two": two}})
        await shows(page, "DBE")
        await expect(box(page, "Weight of two")).to_have_value("0.25")
        await expect(page.locator("#news")).to_contain_text(
            re.compile(r"one has gone, weight.two 1\s→\s0.25.*\s.*no such setting: weight.one")
        )
        await expect(page.get_by_role("alert")).to_be_hidden()
        before = (await server.http.get("/v1/setup")).json()
        await server.reload(server.settings | {"backends": {"two": two | {"id_prefix": ""}}})
        assert (await server.http.get("/v1/setup")).json() == before
        await server.reload(server.settings | {"backends": {"two": two | {"min_score": 8}}})
        assert (await server.http.get("/v1/setup")).json()["revision"] != before["revision"]
    finally:
        await server.reload(server.settings)
