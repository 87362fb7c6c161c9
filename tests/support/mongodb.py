"""A real MongoDB."""

from contextlib import contextmanager

import pymongo

from tests.support import conda
from tests.support.process import ServerProcess, free_ports, scratch_folder


class _Mongod(ServerProcess):
    def _wait_until_ready(self):
        """It speaks no HTTP, but its driver waits for it."""
        with pymongo.MongoClient(self.url, serverSelectionTimeoutMS=60_000) as client:
            try:
                client.admin.command("ping")
            except pymongo.errors.ConnectionFailure:
                raise RuntimeError(f"no MongoDB:\n{self._log.read_text()[-3000:]}") from None


@contextmanager
def private_mongodb():
    """The URL of an empty server."""
    [port] = free_ports(1)
    command = [conda.install("mongodb") / "bin" / "mongod", "--bind_ip=127.0.0.1", f"--port={port}"]
    command += ["--nounixsocket", "--dbpath=.", "--wiredTigerCacheSizeGB=0.25"]
    command += ["--setParameter=enableTestCommands=1"]
    with scratch_folder("mongodb") as folder:
        server = _Mongod(command, port=port, folder=folder)
        server.url = f"mongodb://127.0.0.1:{port}"
        with server:
            yield server.url
