"""A real one-node Solr."""

import os
import shutil
from contextlib import contextmanager

import httpx

from tests.support import conda
from tests.support.process import ServerProcess, free_ports, scratch_folder


@contextmanager
def private_solr():
    """An empty server, which may be stopped and started, and its home folder."""
    prefix = conda.install("apache-solr=10.0")
    installed = prefix / "libexec" / "apache-solr"
    [port] = free_ports(1)
    with scratch_folder("solr") as folder:
        shutil.copytree(installed / "server/solr/configsets/_default", folder / "home/_default")
        options = ["-f", "--force", "--user-managed", "-p", port, "-m", "512m"]
        with ServerProcess(
            [installed / "bin" / "solr", "start", *options, "--solr-home", folder / "home"],
            port=port,
            folder=folder,
            ready_path="/solr/admin/cores",
            env={
                "PATH": os.defpath,
                "JAVA_HOME": prefix / "lib" / "jvm",
                "SOLR_HOST_BIND": "127.0.0.1",
                "SOLR_LOGS_DIR": folder / "logs",
                "SOLR_PID_DIR": folder,
                "SOLR_OPTS": "-XX:TieredStopAtLevel=1",  # starts sooner
            },
        ) as server:
            yield server, folder / "home"


def new_core(url, home, name, documents, *, schema=None, select=None):
    """A core on the schemaless `_default` configuration. `url` ends in /solr."""
    shutil.copytree(home / "_default", home / name)
    with httpx.Client(base_url=url, timeout=60) as client:

        def post(path, body=None):
            response = client.post(path, json=body)
            assert response.is_success, response.text

        post(f"/admin/cores?action=CREATE&name={name}")
        if schema:
            post(f"/{name}/schema", schema)
        if select:
            handler = {"name": "/select", "class": "solr.SearchHandler", **select}
            post(f"/{name}/config", {"update-requesthandler": handler})
        post(f"/{name}/update?commit=true", documents)
