"""Commits ever newer versions of 200 documents, until it is killed or a write fails.

Arguments: the kind of backend, its path and, optionally, the largest file that can be written.
"""

import asyncio
import itertools
import sys

from tests.local.indexes import backend, index, record


async def rewrite(kind, path):
    for version in itertools.count():
        await index(backend(kind, path), [record(n, version=version) for n in range(200)])
        print(version, flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 3:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
    asyncio.run(rewrite(*sys.argv[1:3]))
