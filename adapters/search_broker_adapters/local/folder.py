"""The folder of an index: its manifest, its lock and its generations."""

import os
import re
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import filelock
import msgspec

from search_broker.plugin import BackendError

FORMAT = 1

_GENERATION = r"local-(keyword|vector)-[0-9a-f]{32}"
_OURS = re.compile(rf"{_GENERATION}|local-(keyword|vector)\.(json|lock)")
# What file managers, file systems and git leave in a folder that is otherwise empty.
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|lost\+found|\.git(keep|ignore)")


class Layout(msgspec.Struct, frozen=True, omit_defaults=True):
    """The choices that an index was built with."""

    language: str | None = None
    fields: tuple[str, ...] = ()
    model: str | None = None
    dimensions: int | None = None


class Versioned(msgspec.Struct, frozen=True):
    """The one part of the manifest that every format will have."""

    format: int


class Manifest(Versioned, frozen=True):
    generation: Annotated[str, msgspec.Meta(pattern=rf"^{_GENERATION}$")]
    rows: int
    """How many row numbers are taken, by live documents and dead ones."""
    layout: Layout


class Folder:
    def __init__(self, path: Path, kind: Literal["keyword", "vector"]) -> None:
        self.path = path
        self._name = f"local-{kind}"
        self._manifest = path / f"{self._name}.json"

    def manifest(self) -> Manifest | None:
        """None if nothing was ever committed here."""
        try:
            text = self._manifest.read_bytes()
        except FileNotFoundError:
            return None
        version = msgspec.json.decode(text, type=Versioned).format
        if version > FORMAT:
            raise BackendError(
                f"the index has format {version}, and this version reads up to {FORMAT}: "
                "upgrade search-broker, or index into another `path`",
                detail=str(self.path),
            )
        return msgspec.json.decode(text, type=Manifest)

    def require_ours(self) -> None:
        names = sorted(entry.name for entry in self.path.iterdir()) if self.path.exists() else []
        for name in names:
            if not (_OURS.fullmatch(name) or _LITTER.fullmatch(name)):
                raise BackendError(
                    "the folder holds other files: set `path` to a new or empty folder",
                    detail=f"{self.path} holds {name!r}",
                )

    def lock(self) -> filelock.BaseFileLock:
        """Become the only writer, until the lock is released."""
        self.require_ours()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / f"{self._name}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise BackendError(
                "another writer has this index: wait for the other `search-broker index` to end, "
                "or, if two backends of one type share a `path`, give each its own",
                detail=str(self.path),
            ) from None
        return lock

    def new_generation(self, copy_of: Path | None = None) -> Path:
        generation = self.path / f"{self._name}-{uuid.uuid4().hex}"
        generation.mkdir()
        for file in copy_of.iterdir() if copy_of else ():
            shutil.copyfile(file, generation / file.name)
        return generation

    def publish(self, manifest: Manifest) -> None:
        generation = self.path / manifest.generation
        staged = generation / self._manifest.name
        staged.write_bytes(msgspec.json.encode(manifest))
        for file in generation.iterdir():
            # tantivy makes some files private, and the broker may run as another user.
            with suppress(PermissionError):  # Not every file system has modes.
                shutil.copymode(staged, file)
            _flush(file, os.O_RDWR)
        _flush_names(generation)
        staged.replace(self._manifest)
        _flush_names(self.path)

    def sweep(self) -> None:
        """Remove every generation but the current one. Only the lock's holder may."""
        current = self.manifest()
        for entry in self.path.glob(f"{self._name}-*"):
            if _OURS.fullmatch(entry.name) and not (current and entry.name == current.generation):
                # Windows keeps files that a reader has mapped. A later sweep gets them.
                shutil.rmtree(entry, ignore_errors=True)


def _flush_names(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, and journals names by itself.
        _flush(folder, os.O_RDONLY)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
