"""The demo in a browser."""

import asyncio
import os
import sys
import webbrowser
from threading import Thread
from urllib.parse import urlencode

from search_broker.cli.demo.help_centre import EXAMPLES, prepare_demo
from search_broker.server.run import serve


def serve_playground(query: str | None, port: int | None) -> None:
    def announce(url: str) -> None:
        search = {"q": query or EXAMPLES[-1].query, "facets": "category"}
        page = f"{url}/?{urlencode(search, errors='replace')}"
        print(f"The playground is at {page}\nPress Ctrl+C to stop.", flush=True)
        if _has_browser():
            # Some browsers return only when they are closed.
            Thread(target=webbrowser.open, args=[page], daemon=True).start()

    serve(asyncio.run(prepare_demo()), port=port, log_level="error", on_listening=announce)


def _has_browser() -> bool:
    """Without a screen, `webbrowser` would take over the terminal with a text browser."""
    return sys.platform in ("darwin", "win32") or any(
        os.environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    )
