"""Finding documents by the ids that callers see."""

from collections.abc import Iterable, Sequence
from functools import partial

from search_broker.model.clock import now
from search_broker.model.contracts import Candidate
from search_broker.model.errors import BackendError, SearchFailed
from search_broker.model.filter_syntax import Scope
from search_broker.model.filters import Filter, renamed
from search_broker.model.keys import split_key
from search_broker.model.results import Document, Report
from search_broker.model.writing import Record, Selection
from search_broker.ranking.identity import keys_of
from search_broker.resilience.group import gather
from search_broker.search.outcome import Outcome
from search_broker.telemetry.secrets import Scrubber
from search_broker.writing.patience import within
from search_broker.writing.targets import Target


async def look_up(
    targets: Sequence[Target],
    ids: Sequence[str],
    scope: Scope,
    fields: tuple[str, ...] | None,
    timeout: float,
    scrub: Scrubber,
) -> list[Document]:
    """Each index in turn is asked for the ids that those before it did not give."""
    found: dict[str, list[Document]] = {}
    failures: dict[str, Report] = {}
    has_answer = False
    for shards in indexes_of(targets):
        if not (missing := [id for id in ids if id not in found]):
            break
        started = now()
        held, errors = await find_in_shards(shards, missing, None, scope, timeout)
        for target, error in errors.items():
            failures[target.name] = Outcome.of(error).report(now() - started, scrub)
        has_answer = has_answer or not errors
        for id, record, target in sorted(held, key=lambda each: each[1].id):
            document = Document(id, target.backend.documents.fields(record.fields, fields))
            found.setdefault(id, []).append(document)
    if not has_answer and len(found) < len(ids):  # The rest may be in a shard that is down.
        what = "no backend answered" if len(failures) == len(targets) else "a shard did not answer"
        causes = "; ".join(f"{name}: {report}" for name, report in failures.items())
        raise SearchFailed(f"{what}. {causes}", failures)
    return [document for id in ids for document in found.get(id, ())]


def indexes_of(targets: Iterable[Target]) -> list[list[Target]]:
    """The shards of each index. A backend that is no shard is alone."""
    indexes: dict[str, list[Target]] = {}
    for target in targets:
        indexes.setdefault(target.backend.settings.shard_of or target.name, []).append(target)
    return list(indexes.values())


async def find_in_shards(
    shards: Sequence[Target],
    ids: Sequence[str],
    filter: Filter | None,
    scope: Scope,
    timeout: float,
) -> tuple[list[tuple[str, Record, Target]], dict[Target, BackendError]]:
    """What those that answered hold, and the errors of the rest. Of twins, the first shard's."""
    errors: dict[Target, BackendError] = {}

    async def ask(shard: Target) -> list[tuple[str, Record]]:
        try:
            seconds = shard.backend.settings.timeout or timeout
            return await within(seconds, find_by_id(shard, ids, shard.restricted(filter, scope)))
        except BackendError as error:
            errors[shard] = error
            return []

    held, holder = [], dict[tuple[str, str], Target]()
    answers = await gather([partial(ask, shard) for shard in shards])
    for shard, records in zip(shards, answers, strict=True):
        for id, record in records:
            if holder.setdefault((id, split_key(record.id)[1]), shard) is shard:
                held.append((id, record, shard))
    return held, errors


async def find_by_id(
    target: Target, ids: Sequence[str], filter: Filter | None
) -> list[tuple[str, Record]]:
    """Each record with the id that asked for it, which may be as a hit shows it, with a prefix."""
    filter = filter and renamed(filter, target.stored)
    found = await _find(target, dict(zip(ids, ids, strict=True)), filter)
    if prefix := target.backend.settings.id_prefix:
        missing = set(ids).difference(id for id, _ in found)
        shown = {id.removeprefix(prefix): id for id in missing if id.startswith(prefix)}
        found += await _find(target, shown, filter)
    return found


async def _find(
    target: Target, asked: dict[str, str], filter: Filter | None
) -> list[tuple[str, Record]]:
    # An engine may spell a UUID in its own way.
    spellings = dict(zip(keys_of(asked), asked.values(), strict=True))
    found = []
    for record in await target.find(Selection(ids=list(asked), filter=filter), lambda each: each):
        id = str(target.backend.documents.id_of(Candidate(record.id, None, record.fields)))
        if name := asked.get(id) or spellings.get(keys_of([id])[0]):
            found.append((name, record))
    return found
