"""Driving the playground in Chromium, served by the real sidecar."""

from contextlib import AsyncExitStack, asynccontextmanager

from playwright.async_api import expect

from tests.support.sidecar import sidecar
from tests.support.stub import Stub

expect.set_options(timeout=20_000)


def hits(ids, best=9, **fields):
    """A stand-in backend's reply. Each hit's title is its id in capitals."""
    found = [
        {"id": id, "score": best - n, "fields": {"title": id.upper(), **fields}}
        for n, id in enumerate(ids)
    ]
    return {"hits": found}


@asynccontextmanager
async def serving(folder, backends, **settings):
    """A sidecar with a stand-in, in `.stubs`, for each of these backends' settings."""
    async with AsyncExitStack() as held:
        stubs = {name: await held.enter_async_context(Stub(hits(""))) for name in backends}
        backends = {
            name: {"type": "http", "url": stubs[name].url, "filters": True, **own}
            for name, own in backends.items()
        }
        settings = {"timeout": "30s", "backends": backends, **settings}
        server = await held.enter_async_context(sidecar(folder, settings))
        server.stubs, server.settings = stubs, settings
        yield server


def answering(server, **handlers):
    for name, handler in handlers.items():
        server.stubs[name].handler = handler
        server.stubs[name].requests.clear()
    return server


@asynccontextmanager
async def visit(browser, url, search="q=first", refusals=(), **options):
    """Also checks that the page stays under its address, and logs nothing but these statuses."""
    async with await browser.new_context(**options) as context:
        page, errors = await context.new_page(), []
        page.requests = []
        page.on("request", lambda request: page.requests.append(request))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: errors.append(message.text))
        await page.goto(f"{url}/?{search}")
        yield page
    assert all(request.url.startswith(f"{url}/") for request in page.requests)
    assert [e for e in errors if not any(f"status of {n}" in e for n in refusals)] == []


def column(page, name="Fused"):
    return page.get_by_role("region", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def box(page, name):
    return page.get_by_label(name, exact=True)


async def shows(page, titles, name="Fused"):
    await expect(column(page, name).locator(".title")).to_have_text(list(titles))


async def enter(page, label, text):
    await box(page, label).fill(text)
    await page.keyboard.press("Enter")


async def opened(page, title, name="Fused"):
    """Opens the hit, and returns what that shows."""
    await column(page, name).locator(".title").get_by_text(title, exact=True).click()
    return page.locator("[open] > .body")
