"""The wheel, installed with no extra and used far from the checkout."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.support.process import CHECKOUT, ServerProcess, free_ports

OWN_MODULES = ("config", "broker", "adapters")
CLIENTS = {"aiohttp", "fastembed", "httpx", "numpy", "opensearchpy", "qdrant_client", "tantivy"}
ENV = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",  # for uv
    "UV_CONSTRAINT": str(CHECKOUT / "constraints.txt"),
    "PYTHONPATH": ".",
}
SERVICE = """
import json, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"hits": [{"id": "fan"}]}).encode())

HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def building(**settings):
    remote = {"backends": {"main": {"type": "http", "url": "http://localhost"}}}
    return f"import search_broker; search_broker.Broker.from_dict({remote | settings})"


SIGNED = {"type": "opensearch", "url": "http://localhost", "index": "i", "aws": {"region": "r"}}
EMBEDDING = {"type": "http", "url": "http://localhost", "embedder": "m"}
SQL = {"type": "postgres", "url": "postgresql://localhost/app", "table": "t"}
MONGO = {"type": "mongodb", "url": "mongodb://localhost", "database": "d", "collection": "c"}
NEEDS = [
    ("postgres", building(backends={"main": SQL})),
    ("mongodb", building(backends={"main": MONGO})),
    ("local", building(backends={"main": {"type": "local-keyword", "path": "index"}})),
    ("local", building(embedders={"m": {"type": "local"}}, backends={"main": EMBEDDING})),
    ("otel", building(traces=True)),
    ("aws", building(backends={"main": SIGNED})),
    *(
        (name, f"import search_broker.integrations.{name}")
        for name in ("langchain", "llamaindex", "haystack")
    ),
    ("mcp", "import sys, search_broker.cli as c; sys.argv[1:] = ['mcp', '-c', 'x']; c.main()"),
]


class Project:
    """A user's folder and environment."""

    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "env" / "bin" / "python"
        self.command = self.python.with_name("search-broker")

    def run(self, *command, fails=False):
        run = subprocess.run(command, cwd=self.folder, env=ENV, capture_output=True, text=True)
        assert bool(run.returncode) == fails, run.stderr
        return run

    def advice(self, code):
        """The command that ends the error message."""
        message = self.run(self.python, "-c", code, fails=True).stderr
        return shlex.split(message.rpartition(" extra: ")[2])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    project.run("uv", "build", "--wheel", "--out-dir=dist", CHECKOUT)
    project.run("uv", "venv", "--python", sys.executable, "env")
    project.run("uv", "pip", "install", "--python=env", *project.folder.glob("dist/*.whl"))
    for name in OWN_MODULES:
        (project.folder / f"{name}.py").write_text("MINE = True\n")
    return project


@pytest.fixture(scope="module")
def configured(project, tmp_path_factory):
    [port] = free_ports(1)
    command = [sys.executable, "-c", SERVICE, port]
    with ServerProcess(command, port=port, folder=tmp_path_factory.mktemp("service")) as service:
        backends = {"api": {"type": "http", "url": service.url, "method": "GET"}}
        settings = {"timeout": "30s", "backends": backends}
        (project.folder / "broker.yaml").write_text(json.dumps(settings))
        yield project


def test_search(configured):
    run = configured.run(configured.command, "search", "-c", "broker.yaml", "--json", "noise")
    assert json.loads(run.stdout)["hits"][0]["id"] == "fan"


def test_the_sidecar_and_its_playground(configured):
    [port] = free_ports(1)
    command = [configured.command, "serve", "-c", "broker.yaml", f"--port={port}"]
    with (
        ServerProcess(
            command, port=port, folder=configured.folder, ready_path="/readyz", env=ENV
        ) as sidecar,
        httpx.Client(base_url=sidecar.url, trust_env=False, timeout=30) as http,
    ):
        assert http.get("/v1/search?q=noise").json()["hits"][0]["id"] == "fan"
        for path in ("/", "/playground.js", "/playground.css"):
            assert http.get(path).raise_for_status().text


def test_every_plugin_without_an_extra_loads_beside_the_users_modules(project):
    code = f"""
from importlib.metadata import distribution
extras = ("local-", "mongodb", "postgres")
entries = distribution("search-broker").entry_points
loaded = [entry.load() for entry in entries if not entry.name.startswith(extras)]
import search_broker.testing
print(all(__import__(name).MINE for name in {OWN_MODULES}), search_broker.__file__)"""
    are_mine, file = project.run(project.python, "-c", code).stdout.split()
    assert are_mine == "True" and Path(file).is_relative_to(project.folder)


@pytest.mark.parametrize(
    "arguments", [("-c", "from search_broker import Broker"), ("-m", "search_broker", "--help")]
)
def test_starting_loads_no_client(project, arguments):
    # The developer's environment, where every client is there to be loaded.
    log = project.run(sys.executable, "-X", "importtime", *arguments).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "search_broker" in loaded
    assert not loaded & {*CLIENTS, "search_broker_adapters"}


def test_every_extra_is_tried_here():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert {extra for extra, _ in NEEDS} == set(project["optional-dependencies"]) - {"all"}


@pytest.mark.parametrize(("extra", "code"), NEEDS, ids=[extra for extra, _ in NEEDS])
def test_a_missing_extra_names_a_command_that_adds_it(project, extra, code):
    command = project.advice(code)
    assert f"search-broker[{extra}]" in command
    plan = project.run(*command, "--dry-run").stderr
    assert "Would install" in plan and "search-broker" not in plan.partition("Would install")[2]


def test_following_the_advice_works(project):
    code = dict(NEEDS)["aws"]
    project.run(*project.advice(code))
    project.run(project.python, "-c", code)
    project.run("uv", "pip", "uninstall", "--python=env", "botocore")
