import copy
import subprocess
import sys

import pytest
from pydantic import ValidationError

from search_broker.model.errors import ConfigError
from search_broker.settings.load import load_dict

ENGINE = {"type": "engine", "url": "http://localhost"}


def test_defaults(load):
    settings = load()
    assert (settings.timeout, settings.depth, settings.grace) == (2, 50, 0.05)
    assert (settings.fusion.method, settings.fusion.k, settings.log_queries) == ("rrf", 60, False)
    main = settings.backends["main"]
    assert (main.weight, main.role, main.index) == (1, "normal", "docs")


def test_settings_are_immutable(load):
    with pytest.raises(ValidationError):
        load().depth = 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("weight: -1", "weight = -1: should be greater than or equal to 0"),
        ("weight: true", "weight = true: should be a number, not true or false"),
        ("weight: inf", 'weight = "inf": should be a finite number'),
        ("weight: 1,5", 'weight = "1,5": should be a number'),
        ("weight:", "weight: is missing: the key has no value"),
        ("boosts: {title: true}", "boosts: should be a number, not true or false"),
        ("timeout: 500", "timeout = 500: should be a duration with a unit"),
        ("role: require", "role = \"require\": should be 'required', 'normal' or 'optional'"),
        ("wieght: 2", "wieght: unknown key. Did you mean 'weight'?"),
        ("zzz: 2", "zzz: unknown key. Known keys: "),
        ("login: {username: a}", "login.password: is missing"),
        ("headers: {a/b: c}", "headers.a/b: is not a valid header name"),
        ('headers: {a: "b\\nc"}', "headers.a: should be one line"),
    ],
)
def test_a_bad_value_is_named_with_its_file_line_and_key(refusal, line, message):
    assert refusal(main=line).startswith(f"broker.yaml:5: backends.main.{message}")


@pytest.mark.parametrize(
    "values",
    [
        {"depth": 0},
        {"depth": 10_001},
        {"depth": True},
        {"timeout": 2},
        {"fusion": {"k": -1}},
        {"fusion": {"k": float("nan")}},
        {"backends": {}},
        {"backends": [ENGINE]},
        {"backends": {"a": "engine"}},
        {"backends": {"a": ENGINE | {"weight": 0}}},
        {"_env_prefix": "OTHER_"},
        {1: 2},
    ],
)
def test_refused_at_load(plugins, values):
    with pytest.raises(ConfigError, match=str(next(iter(values)))):
        load_dict({"backends": {"a": ENGINE}} | values)


def test_every_problem_is_told_at_once_in_file_order(refusal):
    message = refusal("""\
        backends:
          a: {type: engin}
          b:
            type: engine
            urll: http://localhost
            embedder: minlm
            index: ${NO_SUCH_VARIABLE}
          c:
        embedders:
          minilm: {type: model}
        depth: 1
        depth: 2
        timout: 1s
    """)
    expected = [
        "7 problems",
        "  broker.yaml:2: backends.a.type = \"engin\": unknown type. Did you mean 'engine'? Inst",
        "  broker.yaml:5: backends.b.urll: unknown key. Did you mean 'url'?",
        '  broker.yaml:6: backends.b.embedder = "minlm": unknown embedder. Did you mean \'minilm',
        "  broker.yaml:7: backends.b.index: the environment variable NO_SUCH_VARIABLE is not set",
        "  broker.yaml:8: backends.c.type: is missing",
        "  broker.yaml:12: depth: duplicate key, first set on line 11",
        "  broker.yaml:13: timout: unknown key. Did you mean 'timeout'?",
    ]
    for line, start in zip(message.splitlines(), expected, strict=True):
        assert line.startswith(start)


def test_an_embedder_must_be_configured(refusal):
    assert "unknown embedder. Embedders: none" in refusal(main="embedder: minilm")


def test_a_plugin_that_cannot_be_used_says_why(refusal):
    assert "a_client_library_that_is_absent" in refusal("backends: {a: {type: half-installed}}")
    assert "no `Settings`" in refusal("backends: {a: {type: no-settings}}")


def test_only_the_plugins_in_use_are_imported():
    program = """
import sys
from search_broker.settings.load import load_dict
load_dict({"backends": {"a": {"type": "http", "url": "http://localhost"}}})
assert not {"opensearchpy", "qdrant_client"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_dict_is_expanded_but_not_changed(plugins, monkeypatch):
    monkeypatch.setenv("INDEX", "papers")
    monkeypatch.setenv("SEARCH_BROKER_BACKENDS__A__WEIGHT", "3")
    values = {"backends": {"a": ENGINE | {"index": "${INDEX}"}}}
    before = copy.deepcopy(values)
    assert load_dict(values).backends["a"].index == "papers"
    assert values == before


def test_a_dict_that_contains_itself_is_refused():
    values = {}
    values["backends"] = values
    with pytest.raises(ConfigError, match="contain themselves"):
        load_dict(values)
