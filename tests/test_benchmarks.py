import sys

import pytest

from benchmarks.__main__ import run, scenarios

# Of the `bench` and `frameworks` groups, which the tests do without.
OPTIONAL = ("haystack_integrations", "lancedb", "langchain_", "llama_index", "matplotlib")


@pytest.mark.parametrize("name", scenarios())
def test_a_scenario_describes_itself(name, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    try:
        with pytest.raises(SystemExit) as stopped:
            run(name, "--help")
    except ModuleNotFoundError as error:
        if not error.name.startswith(OPTIONAL):
            raise
        pytest.skip(f"needs {error.name}")
    assert stopped.value.code == 0
    assert capsys.readouterr().out.startswith(f"usage: benchmarks {name}")


def test_an_unknown_name_gets_the_list():
    assert "\n  cost " in run("costs")
