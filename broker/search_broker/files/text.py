"""Opening a file as text."""

import gzip
from pathlib import Path
from typing import TextIO

from search_broker.files.problems import Unreadable

LARGEST_WHOLE_FILE = 256 << 20


def open_text(path: Path) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


def read_whole(path: Path, advice: str) -> str:
    if path.stat().st_size > LARGEST_WHOLE_FILE:
        raise Unreadable(f"is larger than {LARGEST_WHOLE_FILE >> 20} MB: {advice}")
    with open_text(path) as file:
        return file.read()
