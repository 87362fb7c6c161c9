"""The folder of an index: its manifest and its generations."""

import os
import re
import shutil
import uuid
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from search_broker.plugin import BackendError, Fault
from search_broker_adapters.local.integrity import Damaged, Stamps, flush, flush_names, reading

FORMAT = 2

_GENERATION = r"local-(keyword|vector)-[0-9a-f]{32}"
_OURS = re.compile(rf"{_GENERATION}|local-(keyword|vector)\.(json|next|lock|queue)")
# What file managers, file systems and git leave in a folder that is otherwise empty.
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|lost\+found|\.git(keep|ignore)")


class Layout(msgspec.Struct, frozen=True, omit_defaults=True):
    """The choices that an index was built with."""

    language: str | None = None
    fields: tuple[str, ...] = ()
    model: str | None = None
    dimensions: int | None = None
    analysis: int = 0
    """The version of the text analysis."""


class Extent(msgspec.Struct, frozen=True, array_like=True):
    """The committed part of a log."""

    size: int = 0
    crc: int = 0


class Head(msgspec.Struct, frozen=True):
    """How far a generation has got."""

    documents: Extent = Extent()
    changes: Extent = Extent()
    stamps: Stamps = {}
    """Of the files that are appended to, as the writer left them."""
    terms: Annotated[str, msgspec.Meta(pattern=r"^terms-[0-9a-f]{32}$")] | None = None
    indexed: int = 0
    """How many rows `terms` covers."""
    lengths: dict[str, float] = {}
    """The mean number of words in each of its fields."""
    commit: str = ""
    decider: str | None = None
    """The manifest of another index, as a path from here, whose commit decided this one."""
    decided: dict[str, str] = {}
    """For each other index, the last of its commits that was decided here."""


class Versioned(msgspec.Struct, frozen=True):
    """The one part of the manifest that every format will have."""

    format: int


class Manifest(Versioned, frozen=True):
    generation: Annotated[str, msgspec.Meta(pattern=rf"^{_GENERATION}$")]
    rows: int
    """How many row numbers are taken, by live documents and dead ones."""
    layout: Layout
    checksums: dict[str, int] = {}
    """The CRC-32 of each file of the tantivy index that has none of its own. 0.1.0 kept none."""
    crc: int | None = None
    """The CRC-32 of the rest of this manifest."""
    written: Head | UnsetType = UNSET
    """Not in format 1."""

    @property
    def head(self) -> Head:
        return self.written or Head()

    def with_head(self, **changes: object) -> "Manifest":
        return replace(self, written=replace(self.head, **changes))

    def signed(self) -> "Manifest":
        unsigned = replace(self, format=FORMAT if self.written else 1, crc=None)
        return replace(unsigned, crc=zlib.crc32(msgspec.json.encode(unsigned)))


class Folder:
    """All that changes it is for the holder of its lock."""

    def __init__(self, path: Path, kind: Literal["keyword", "vector"]) -> None:
        self.path = path
        self._name = f"local-{kind}"
        self.file = path / f"{self._name}.json"
        self._next = self.file.with_suffix(".next")

    def manifest(self) -> Manifest | None:
        """None if nothing was ever committed here."""
        if decided := self.decided():
            return decided
        with reading(self.file):
            with suppress(FileNotFoundError, NotADirectoryError):
                return _read(self.file)
            return _read(self.file) if self._last_published() else None

    def current(self) -> tuple[Manifest | None, Path | None]:
        """The manifest, if it can be read, and the current generation, even if it cannot."""
        manifest = None
        with suppress(Damaged):
            manifest = self.manifest()
        named = self.path / manifest.generation if manifest else None
        return manifest, named if named and named.exists() else self._last_published() or named

    def require_ours(self) -> None:
        names = sorted(entry.name for entry in self.path.iterdir()) if self.path.exists() else []
        for name in names:
            if not (_OURS.fullmatch(name) or _LITTER.fullmatch(name)):
                raise BackendError(
                    "the folder holds other files: set `path` to a new or empty folder",
                    Fault.REJECTED,
                    detail=f"{self.path} holds {name!r}",
                )

    def way_to(self, other: "Folder") -> str:
        """Relative, so that it holds when both are moved."""
        target = other.path.resolve() / other.file.name
        with suppress(ValueError):  # Windows has no such path between drives.
            target = Path(os.path.relpath(target, self.path.resolve()))
        return target.as_posix()

    def new_generation(self) -> Path:
        generation = self.path / f"{self._name}-{uuid.uuid4().hex}"
        generation.mkdir()
        (generation / self.file.name).touch()  # Marks it as a draft, until it is published.
        return generation

    def announce(self) -> None:
        """Tell readers that files are about to grow, and the next writer that they may have."""
        self._next.touch()

    def is_changing(self) -> bool:
        return os.access(self._next, os.F_OK)

    def stage(self, manifest: Manifest) -> None:
        self._next.write_bytes(msgspec.json.encode(manifest.signed()))
        flush(self._next)
        if manifest.head.decider:
            flush_names(self.path)

    def publish(self) -> None:
        self._next.replace(self.file)
        flush_names(self.path)

    def withdraw(self) -> None:
        self._next.unlink()

    def sweep(self, spared: Path | None = None) -> list[Path]:
        """Remove what the manifest does not name, and return what could not be removed."""
        manifest, current = self.current()
        waste = [entry for entry in self._generations() if entry != current]
        if manifest and current and current.name == manifest.generation:
            (current / self.file.name).unlink(missing_ok=True)
            kept = current / str(manifest.head.terms), spared
            waste += [each for each in current.glob("terms-*") if each not in kept]
        for entry in waste:
            with suppress(OSError):  # Windows keeps mapped files. A later sweep gets them.
                # The mark of a draft goes last, or what a crash left would pass for published.
                for part in sorted(entry.iterdir(), key=lambda part: part.name == self.file.name):
                    shutil.rmtree(part) if part.is_dir() else part.unlink()
                entry.rmdir()
        return [entry for entry in waste if entry.exists()]

    def decided(self) -> Manifest | None:
        """The staged manifest, if its change has been committed in the index that decides it."""
        if self.is_changing():
            with suppress(Damaged, NotADirectoryError), reading(self._next):
                staged = _read(self._next)
                if way := staged.head.decider:
                    decided = _read(self.path / way).head.decided
                    return staged if staged.head.commit in decided.values() else None
        return None

    def _generations(self) -> list[Path]:
        return [entry for entry in self.path.glob(f"{self._name}-*") if _OURS.fullmatch(entry.name)]

    def _last_published(self) -> Path | None:
        published = [
            generation
            for generation in self._generations()
            if any(generation.glob("*")) and not (generation / self.file.name).exists()
        ]
        return max(published, key=lambda generation: generation.stat().st_mtime_ns, default=None)


def _read(file: Path) -> Manifest:
    with file.open("rb", buffering=0) as stream:
        return _decoded(stream.readall(), file)


@lru_cache(64)  # It is read for every search.
def _decoded(text: bytes, file: Path) -> Manifest:
    version = msgspec.json.decode(text, type=Versioned).format
    if version > FORMAT and not _was_written_as_ours(text):
        raise BackendError(
            f"the index has format {version}, and this version reads up to {FORMAT}: "
            "upgrade search-broker, or index into another `path`",
            detail=str(file.parent),
        )
    manifest = msgspec.json.decode(text, type=Manifest)
    is_signed = version > 1 or manifest.checksums or manifest.crc is not None
    if is_signed and manifest != manifest.signed():
        raise Damaged(file)
    return manifest


def _was_written_as_ours(text: bytes) -> bool:
    """Whether the checksum shows that the manifest had a known format, whatever it says now."""
    with suppress(ValueError):
        manifest = msgspec.json.decode(text, type=Manifest)
        return manifest.crc == manifest.signed().crc
    return False
