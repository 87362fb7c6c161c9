"""A real PostgreSQL with pgvector."""

import asyncio
import subprocess
from contextlib import contextmanager

from tests.support import conda
from tests.support.opensearch import unprivileged_owner
from tests.support.process import free_ports, scratch_folder


@contextmanager
def private_postgres():
    """The URL of an empty database. Users other than its own need a password."""
    programs = conda.install("postgresql=18") / "bin"
    pgvector = conda.install("pgvector")
    [port] = free_ports(1)
    with scratch_folder("postgres") as folder:
        owner = unprivileged_owner(folder)

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, env={"LC_ALL": "C"}, check=True, **owner)

        run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync")
        hba = folder / "data" / "pg_hba.conf"
        hba.write_text(
            "host all test 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        options = (
            f"-h 127.0.0.1 -p {port} -k '' -F"
            f" -c extension_control_path='$system':{pgvector}/share"
            f" -c dynamic_library_path='$libdir':{pgvector}/lib"
        )
        run("pg_ctl", "start", "--log=log", f"--options={options}")
        try:
            yield f"postgresql://test@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


async def until(connection, question):
    """Wait for the server to answer true."""
    async with asyncio.timeout(30):
        while not await connection.fetchval(question):
            await asyncio.sleep(0.01)
