from textwrap import dedent, indent

import pytest

from search_broker.model.errors import ConfigError
from search_broker.settings.load import load_file

ENTRY_POINTS = """
[search_broker.backends]
engine = tests.settings.plugins:Engine
half-installed = a_client_library_that_is_absent:Engine
no-settings = tests.settings.plugins:Login

[search_broker.embedders]
model = tests.settings.plugins:Model
"""


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    """Installs the plug-ins of `plugins.py` the way pip would."""
    metadata = tmp_path / "site" / "test_plugins-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: test-plugins\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(metadata.parent)


@pytest.fixture
def load(plugins, tmp_path, monkeypatch):
    """Loads a whole file, or one whose lines from the fifth on belong to the backend `main`."""
    monkeypatch.chdir(tmp_path)

    def load(text=None, *, main="", url="http://localhost:9200"):
        if text is None:
            text = f"backends:\n  main:\n    type: engine\n    url: {url}\n"
            text += indent(dedent(main), "    ")
        source = text if isinstance(text, bytes) else dedent(text).encode()
        (tmp_path / "broker.yaml").write_bytes(source)
        return load_file("broker.yaml")

    return load


@pytest.fixture
def backend(load):
    return lambda main="", **options: load(main=main, **options).backends["main"]


@pytest.fixture
def refusal(load):
    def refusal(*args, **options):
        with pytest.raises(ConfigError) as caught:
            load(*args, **options)
        assert caught.value.__cause__ is None
        assert caught.value.__context__ is None
        return str(caught.value)

    return refusal
