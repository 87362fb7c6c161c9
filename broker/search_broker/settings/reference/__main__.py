"""Run `python -m search_broker.settings.reference` at the root of the repository."""

import json
from pathlib import Path

from search_broker.settings.reference.catalogue import catalogue
from search_broker.settings.reference.json_schema import json_schema
from search_broker.settings.reference.markdown import markdown

MARKER = "<!-- The rest is written by `python -m search_broker.settings.reference`. -->"


def generated_files(root: Path) -> dict[Path, str]:
    """What each generated file should hold."""
    settings = catalogue()
    page = root / "docs" / "configuration.md"
    prose, _, _ = page.read_text(encoding="utf-8").partition(MARKER)
    return {
        root / "config" / "broker.schema.json": json.dumps(json_schema(settings), indent=2) + "\n",
        page: f"{prose}{MARKER}\n\n{markdown(settings)}",
    }


if __name__ == "__main__":
    for file, text in generated_files(Path()).items():
        file.write_text(text, encoding="utf-8")
        print(file)
