"""The README and the manual, parsed."""

import ast
import inspect
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.support.process import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


class Block(NamedTuple):
    where: str
    text: str

    async def run(self, names):
        if inspect.iscoroutine(started := self.start(names)):
            await started

    def start(self, names):
        """Run the code or, if it awaits at the top level, return it as a coroutine."""
        return eval(compile(self.text, self.where, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(*languages, pages=PAGES):
    return [
        Block(f"{page.name}:{token.map[0] + 1}", token.content)
        for page in pages
        for token in tokens(page)
        if token.type == "fence" and token.info in languages
    ]
