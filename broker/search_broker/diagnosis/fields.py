"""Whether the fields that the settings name exist, and can be filtered exactly."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from search_broker.diagnosis.layouts import with_layout_hint
from search_broker.diagnosis.services import ANY_QUERY
from search_broker.diagnosis.specimen import NODE, Specimen, last_name
from search_broker.diagnosis.subject import Subject
from search_broker.model.diagnosing import Finding
from search_broker.model.errors import BackendError, Fault
from search_broker.model.keys import spelling
from search_broker.settings.spelling import closest, suggest

# These are mapped to be shown. Nobody filters on the whole of one.
_PROSE = ("title", "text")


class _Use(NamedTuple):
    key: str
    name: str
    purpose: Literal["id", "hash", "group", "mapped", "scope"]


async def check_fields(subject: Subject, everyone: Sequence[Subject]) -> AsyncIterator[Finding]:
    if not subject.sample:
        return
    seen = set()
    for use in _uses(subject):
        path = subject.stored(use.name)
        holders = await subject.holders(path)
        if not holders:
            finding = await _absent(subject, use, everyone)
        elif flaw := _of_another_tenant(subject, use, holders) or _unusable_as_id(subject, use):
            finding = flaw
        elif use.purpose == "hash" or use.name in _PROSE or path in seen:
            continue
        else:
            seen.add(path)
            finding = await _unfilterable(subject, use, holders[0])
        if finding:
            yield finding


def _uses(subject: Subject) -> Iterator[_Use]:
    """The uses that most need a filter come first."""
    settings, required = subject.settings, subject.broker.scope.required
    for name in dict.fromkeys([*required, *subject.tenant]):
        if name in subject.engine.unfiltered:
            continue
        is_mapped = name in settings.field_map
        key = f"{subject.key}.field_map.{name}" if is_mapped else "scope.required"
        yield _Use(key if is_mapped or name in required else subject.key, name, "scope")
    for name in settings.field_map:
        if name not in required and name not in subject.tenant:
            yield _Use(f"{subject.key}.field_map.{name}", name, "mapped")
    if settings.id_field:
        yield _Use(f"{subject.key}.id_field", settings.id_field, "id")
    if settings.id_hash:
        yield _Use(f"{subject.key}.id_hash", settings.id_hash, "hash")
    if subject.broker.group_by:
        yield _Use("group_by", subject.broker.group_by, "group")


async def _absent(subject: Subject, use: _Use, everyone: Sequence[Subject]) -> Finding | None:
    if not subject.diagnostician and use.purpose in ("scope", "mapped"):
        return None  # A service may filter on a field that it does not return.
    path = subject.stored(use.name)
    known = sorted({p for each in subject.sample for p in each.leaves if f"{NODE}." not in p})
    moved = next((p for p in known if last_name(p) == last_name(use.name)), None)
    if use.purpose == "group" and not (moved or closest(path, known, likeness=0.75)):
        # Whole documents need no such field to meet the chunks of another backend.
        for other in everyone:
            if other is not subject and await other.holders(other.stored(use.name)):
                return None
    message = f"no document in {subject.name} has {path!r}"
    if use.purpose == "scope":
        message += ", so no search would find anything there"
    if moved and use.purpose in ("scope", "group"):
        change = {"backends": {subject.name: {"field_map": {use.name: moved}}}}
        return Finding("problem", use.key, message, f"It is stored as {moved!r}.", change)
    fix = f"Did you mean {moved!r}?" if moved else suggest(path, known, "Its fields")
    if use.name in subject.tenant:
        fix = f"If the index's name is enough, set `scope_filter: false`. {fix}"
    return with_layout_hint(Finding("problem", use.key, message, fix), subject)


def _of_another_tenant(subject: Subject, use: _Use, holders: Sequence[Specimen]) -> Finding | None:
    own, path = subject.tenant.get(use.name), subject.stored(use.name)
    if use.purpose != "scope" or own is None:
        return None
    if any(own in map(spelling, each.values(path)) for each in holders):
        return None
    message = f"no sampled document in the index of {own!r} has that {path!r}, so none is found"
    return Finding("problem", use.key, message, "Correct them, or set `scope_filter: false`.")


def _unusable_as_id(subject: Subject, use: _Use) -> Finding | None:
    if use.purpose not in ("id", "hash"):
        return None
    path, total = subject.stored(use.name), len(subject.sample)
    if lacking := sum(specimen.identifier(path) is None for specimen in subject.sample):
        message = f"{lacking} of {total} sampled documents have no text or integer in {path!r}"
        return Finding("problem", use.key, message, "Name a field that every document has.")
    return None


async def _unfilterable(subject: Subject, use: _Use, holder: Specimen) -> Finding | None:
    """Filter on a real value, as a search would."""
    path = subject.stored(use.name)
    values = holder.values(path)
    is_needed = use.purpose in ("scope", "mapped")
    if not (values and subject.can_search and subject.adapters[0].enforces_filters):
        return None
    if not subject.diagnostician and (use.purpose != "scope" or subject.engine.verifies):
        return None
    try:
        scope = {**subject.scope, use.name: (values[0],)}
        hits = await subject.search(await subject.query(holder.query or ANY_QUERY, scope))
    except BackendError as error:
        if error.fault is not Fault.REJECTED:
            raise
        why = str(error).removeprefix("cannot enforce the filter: ")
    else:
        wanted = str(values[0])
        if subject.engine.verifies:
            return None
        if all(wanted in map(str, hit.values(path)) for hit in hits if hit.has(path)):
            return None
        why = "it returned documents with other values"
    message = f"{subject.name} cannot filter exactly on {path!r}: {why}"
    fix = f"Make it filterable, or point `{subject.key}.field_map.{use.name}` at a field that is."
    finding = Finding("problem", use.key, message, fix)
    # Reading an id or a group takes no filter, so searches work until a caller filters on it.
    return finding if is_needed else replace(finding, level="warning")
