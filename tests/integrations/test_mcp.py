import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from search_broker.integrations.mcp import MAX_HIT_LENGTH, server_for
from tests.fakes import broker_of


@pytest.fixture
def command(tmp_path, service_url):
    backends = {
        name: {"type": "http", "url": f"{service_url}/{name}", "filters": True}
        for name in ("sound", "broken")
    }
    file = tmp_path / "broker.yaml"
    file.write_text(json.dumps({"backends": backends, "scope": {"required": ["tenant"]}}))
    return ["-m", "search_broker", "mcp", "-c", str(file)]


async def test_an_agent_searches_within_the_scope(command):
    arguments = [*command, "--scope", '{"tenant": "acme"}']
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
        (tool,) = (await client.list_tools()).tools
        assert set(tool.input_schema["properties"]) == {"query", "limit", "filter"}

        result = json.loads((await client.call_tool("search", {"query": "q"})).content[0].text)
        (hit,) = result["hits"]
        assert (result["degraded"], result["problems"]) == (True, {"broken": "HTTP 500"})
        assert hit["fields"]["filter"] == {"tenant": {"$in": ["acme"]}}
        assert hit["truncated"]

        for wrong in ({"scope": {"tenant": "bolt"}}, {"limit": 999}, {"query": "fail"}):
            failure = await client.call_tool("search", {"query": "q", **wrong})
            assert failure.is_error
            assert "upstream-detail" not in failure.content[0].text


def test_a_missing_scope_stops_it_at_the_start(command):
    done = subprocess.run([sys.executable, *command], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "scope must include 'tenant'" in done.stderr


async def test_a_huge_document_is_cut_to_size():
    fields = {f"f{n}": ["x" * n] * 9 for n in range(500)} | {"text": "t" * 10**6, "k" * 9999: 1}
    broker = broker_of(one=lambda query: [{"id": "a", **fields}])
    async with Client(server_for(broker, None, "Finds.")) as client:
        result = await client.call_tool("search", {"query": "q"})
    assert len(result.content[0].text) < 1.5 * MAX_HIT_LENGTH
    assert result.structured_content["hits"][0]["fields"]["text"].startswith("t" * 100)
