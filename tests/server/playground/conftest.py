import shutil

import pytest
from playwright.async_api import async_playwright

from tests.support.conda import skip_outside_ci


@pytest.fixture(scope="module")
async def browser():
    if not (path := shutil.which("chromium")):
        skip_outside_ci("no chromium on PATH: `apt-get install chromium` enables these tests")
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield await playwright.chromium.launch(executable_path=path, args=flags)
