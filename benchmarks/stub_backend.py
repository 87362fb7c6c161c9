"""An `http` backend in its own process, so that serving never delays the loop being timed.

It answers the default protocol at once, except at /hung, where it never does.
"""

import asyncio
import sys
from contextlib import contextmanager

from tests.support.process import CHECKOUT, ServerProcess, free_ports, scratch_folder
from tests.support.stub import Stub, hang


@contextmanager
def stub_backend():
    [port] = free_ports(1)
    command = [sys.executable, "-m", __name__, port]
    with (
        scratch_folder("stub") as folder,
        ServerProcess(command, port=port, folder=folder, cwd=CHECKOUT) as server,
    ):
        yield server


def _answer(request):
    if request.path == "/hung":
        return hang
    limit = request.json["limit"] if request.body else 0
    return {"hits": [{"id": f"doc-{rank}"} for rank in range(limit)]}


async def _serve(port):
    async with Stub(_answer, port=port):
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
