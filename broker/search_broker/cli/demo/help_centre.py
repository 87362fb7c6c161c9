"""The help centre of Sunwick, an invented home solar system, and the indexes made of it."""

import hashlib
import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from search_broker.cli.terminal import printable
from search_broker.model.errors import BackendError, ConfigError
from search_broker.settings.load import load_file

ARTICLES = Path(__file__).with_name("articles.jsonl")


class Example(NamedTuple):
    query: str
    answer: str | None = None
    """The id of the article that the reader wants."""
    lesson: str = ""


EXAMPLES = (
    Example("E4210", "isolation", "To a model, these error codes look alike. Keywords are exact."),
    Example(
        "stop being charged monthly",
        "cancel",
        "Keywords cannot tell billing from batteries. Meaning can.",
    ),
)


async def prepare_demo() -> Path:
    """The YAML of the indexed help centre. Without the model, it has keyword search alone."""
    try:
        return await _indexed("hybrid")
    except BackendError as error:
        config = await _indexed("keyword")
        print(f"Keyword search only, because {printable(str(error))}\n", file=sys.stderr)
        return config


async def _indexed(name: str) -> Path:
    template = ARTICLES.with_name(f"{name}.yaml")
    inputs = version("search-broker").encode() + template.read_bytes() + ARTICLES.read_bytes()
    # Another version gets another folder, so nothing ever has to be migrated or deleted.
    folder = user_cache_path("search-broker") / f"demo-{hashlib.sha256(inputs).hexdigest()[:6]}"
    config, finished = folder / "broker.yaml", folder / "indexed"
    if finished.exists():
        return config

    from search_broker.indexing.run import index_files

    try:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(template, config)
    except OSError as error:
        raise ConfigError(f"the demo cannot write to {folder}: {error.strerror}") from None
    if name == "hybrid":
        print("Indexing the demo, once. Its model is a 23 MB download.\n", file=sys.stderr)
    await index_files(load_file(config), [ARTICLES])
    finished.touch()
    return config
