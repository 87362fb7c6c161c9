"""The playground with six stand-in backends: corpora, shards, stages and comparing."""

import re

import pytest
from playwright.async_api import expect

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
from tests.support.stub import Stub, reply

BACKENDS = {
    "sku": {"corpus": "shop", "pin": True},
    "words": {"corpus": "shop"},
    "eu": {"corpus": "shop", "shard_of": "stock"},
    "us": {"corpus": "shop", "shard_of": "stock"},
    "help": {"corpus": "help"},
    "forum": {"corpus": "help"},
}
UNRANKED = "q=first&rerank=off"
HELP = f"{UNRANKED}&corpus.shop=off"


def prefer_c(request):
    texts = request.json["texts"]
    return [{"index": n, "score": 0.75 if text == "C" else 0} for n, text in enumerate(texts)]


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    async with Stub(prefer_c) as model:
        rerank = {"type": "tei", "url": model.url, "blend": False}
        async with serving(tmp_path_factory.mktemp("six"), BACKENDS, rerank=rerank) as server:
            yield server


@pytest.fixture
def server(running):
    shop = {"sku": hits(""), "words": hits("a"), "eu": hits("ab"), "us": hits("c", best=8.5)}
    return answering(running, **shop, help=hits("axy"), forum=hits(""))


async def test_corpora_are_chosen_and_capped(browser, server):
    async with visit(browser, server.url, UNRANKED) as page:
        await shows(page, "AACXBY")
        await expect(page.locator(".corpus-tag")).to_have_text(["shop", "help"] * 3)
        await expect(page.locator("#pipeline")).to_contain_text("merged by turns (shop, help)")
        await expect(await opened(page, "X")).to_contain_text("its fused place within help")
        await column(page, "help").get_by_text("A", exact=True).hover()
        await expect(page.locator(".same")).to_have_count(2)
        await enter(page, "Most hits from help", "1")
        await shows(page, "AACB")
        await shows(page, "AXY", "help")
        await expect(await opened(page, "Y", "help")).to_contain_text("Left off the capped page")
        await page.locator("#corpora").get_by_role("switch", name="shop").uncheck()
        await shows(page, "A")
        await expect(column(page, "stock")).to_contain_text("Switched off")


async def test_shards_vote_as_one_and_a_missing_one_is_named(browser, server):
    async with visit(browser, server.url, f"{UNRANKED}&corpus.help=off") as page:
        await shows(page, "ACB", "stock")
        await expect(await opened(page, "C")).to_contain_text("stock ranked it 2, scoring 8.5")
        await enter(page, "Weight of stock", "2")
        await expect(page.locator("#yaml pre")).to_have_text(["rerank: null", *["weight: 2"] * 2])
        answering(server, us=reply({}, status=400))
        await enter(page, "Query", "second")
        await shows(page, "AB", "stock")
        await expect(column(page, "stock")).to_contain_text(re.compile("partial.*shards: us"))
        await expect(page.locator("#timings")).to_contain_text("us error")
        await page.get_by_role("switch", name="us", exact=True).uncheck()
        await expect(column(page, "stock").locator(".status")).to_have_text("ok")
        await expect(page.locator("#degraded")).to_be_hidden()


async def test_each_stage_says_what_it_did(browser, server):
    twins = {"hits": [{"id": id, "fields": {"title": "A"}} for id in ("a", "twin")]}
    answering(server, sku=hits("p"), words=twins)
    async with visit(browser, server.url, "q=first&corpus.help=off") as page:
        await shows(page, "PCAAB")
        await expect(page.locator("#pipeline")).to_have_text("rrf · k = 60 → pin → rerank")
        body = await opened(page, "C")
        await expect(body).to_contain_text("pin puts 1 hit before all others")
        await expect(body).to_contain_text("moved it from 4 to 2, on a model score of 0.7500")
        await enter(page, "boost", '[{"filter": {"title": "B"}, "factor": 3}]')
        await shows(page, "PBCAA")
        await expect(await opened(page, "B")).to_contain_text("5 to 2, with a factor of 3")
        await expect(page.locator("#hits [open] .tag")).to_have_text(["shop", "boost ↑3"])
        await page.get_by_role("switch", name="rerank").uncheck()
        await enter(page, "Diversity", "0.1")
        await shows(page, "PBAC")
        await expect(body).to_contain_text("diversity left it at 2")
        await expect(column(page, "words")).to_contain_text("Dropped after fusion")


async def test_comparing_shows_what_rose_fell_came_and_went(browser, server):
    async def shows_the_moves():
        await expect(page.locator("#moves b")).to_have_text("1 rose, 8 fell, 1 came, 1 went")
        await expect(page.locator("#moves")).to_contain_text("weight.forum 0 → 1")
        moves = page.locator(".move")
        await expect(moves).to_contain_text(["↑2, was 3", "new, was 12", "↓2, was 1"])
        await expect(page.locator("#went li")).to_have_text("10Jnow 11")

    answering(server, help=hits("abcdefghijkl"), forum=hits("cl"))
    async with visit(browser, server.url, f"{HELP}&weight.forum=0") as page:
        await shows(page, "ABCDEFGHIJ")
        await button(page, "Keep to compare").click()
        await expect(page.locator("#moves")).to_contain_text("The same order")
        await enter(page, "Weight of forum", "")
        await shows(page, "CLABDEFGHI")
        await shows_the_moves()
        await page.reload()
        await shows_the_moves()
        answering(server, help=hits("xy"), forum=hits("y"))
        await enter(page, "Query", "second")
        await expect(page.locator("#moves b")).to_have_text("1 rose, 1 fell")
        await button(page, "Stop comparing").click()
        await expect(page.locator(".move")).to_have_count(0)


async def test_the_keyboard_reaches_everything(browser, server):
    answering(server, help=hits("abcdefghijkl"))
    async with visit(browser, server.url, HELP) as page:
        await shows(page, "ABCDEFGHIJ")
        await box(page, "Query").focus()
        for _ in range(4):
            await page.keyboard.press("Tab")
        await expect(box(page, "Filter")).to_be_focused()
        await page.locator("#yaml button").press("Tab")
        await expect(box(page, "YAML for the file")).to_be_focused()
        for key in ("/", "Tab", "Tab", "Enter", "ArrowDown", "Enter"):
            await page.keyboard.press(key)
        await expect(page.locator("[open] .verdict")).to_contain_text("Number 2")
        await button(page, "Show more").press("Enter")
        await expect(page.locator(":focus .title")).to_have_text("K")


async def test_no_list_or_setting_is_out_of_reach_at_any_width(browser, server):
    answering(server, help=hits(["w" * 300, *"abcdefghijkl"]))
    async with visit(browser, server.url, UNRANKED) as page:
        await expect(page.locator("#hits .hit")).to_have_count(10)
        for width in (1280, 800, 360):
            await page.set_viewport_size({"width": width, "height": 700})
            edges = await page.locator(".list").evaluate_all(
                "lists => lists.map(list => list.getBoundingClientRect().right)"
            )
            assert len(edges) == 6 and max(edges) <= width
            assert await page.locator("html").evaluate("root => root.scrollWidth") == width
        await expect(box(page, "Filter")).to_be_hidden()
        sheet = page.locator("#settings > summary")
        await expect(sheet).to_be_in_viewport()
        await sheet.click()
        await expect(box(page, "Filter")).to_be_in_viewport()
        await expect(page.locator("#hits .hit").first).to_be_in_viewport()
        await page.keyboard.press("Escape")
        await expect(box(page, "Filter")).to_be_hidden()
        await page.emulate_media(color_scheme="dark")
        await expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 22)")
