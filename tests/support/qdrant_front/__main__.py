"""Serve Qdrant's REST API on loopback, answered by Qdrant Edge."""

import argparse
import tempfile

from aiohttp import web

from tests.support.qdrant_front.api import application

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=6333)
parser.add_argument("--api-key")
parser.add_argument("--storage", help="where to put the data, which is removed on exit")
options = parser.parse_args()

with tempfile.TemporaryDirectory(dir=options.storage) as storage:
    web.run_app(
        application(storage, options.api_key),
        host="127.0.0.1",
        port=options.port,
        backlog=1024,
        access_log=None,
    )
