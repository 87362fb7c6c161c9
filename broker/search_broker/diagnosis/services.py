"""Whether each replica of each service answers, and holds what the settings name."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from search_broker.diagnosis.calls import failure, together, within
from search_broker.diagnosis.layouts import with_layout_hint
from search_broker.diagnosis.specimen import Specimen
from search_broker.diagnosis.subject import SAMPLE_SIZE, Subject
from search_broker.diagnosis.vectors import SAME_MODEL
from search_broker.model.clock import format_duration, now
from search_broker.model.contracts import BackendQuery, Embedder
from search_broker.model.diagnosing import Finding, Inventory
from search_broker.model.errors import BackendError
from search_broker.model.vectors import cosine
from search_broker.settings.services import EmbedderSettings

ANY_QUERY = "how to search"
# Replicas that are being written to are never quite level.
_LEAST_SHARE = 0.9


async def try_embedder(
    name: str, settings: EmbedderSettings, replicas: Sequence[Embedder], patience: float
) -> tuple[Embedder | None, list[Finding]]:
    """A replica that works, if there is one."""
    key = f"embedders.{name}"
    vectors: dict[int, Sequence[float]] = {}

    async def attempt(replica: int) -> Finding | None:
        try:
            made = await within(patience, replicas[replica].embed([ANY_QUERY]))
            if len(made) != 1 or not any(made[0]) or not math.isfinite(sum(made[0])):
                raise BackendError("returned an unusable vector")
        except BackendError as error:
            return failure(key, settings, replica, error)
        vectors[replica] = made[0]
        return None

    findings = list(filter(None, await together(map(attempt, range(len(replicas))))))
    if not vectors:
        return None, findings
    first = min(vectors)
    for replica, vector in sorted(vectors.items()):
        if cosine(vector, vectors[first]) < SAME_MODEL:
            message = f"its vectors are not those of url[{first}]"
            fix = "List only replicas of one model in `url`."
            findings.append(Finding("problem", f"{key}.url[{replica}]", message, fix))
    healthy = Finding("ok", key, f"makes vectors of {len(vectors[first])} dimensions")
    return replicas[first], findings or [healthy]


async def inspect(subject: Subject) -> tuple[list[int], list[Finding]]:
    """Take the subject's inventory and sample. Returns the replicas that are worth searching."""
    if not subject.diagnosticians:
        return list(range(len(subject.adapters))), []
    findings: list[Finding] = []
    held: dict[int, tuple[Inventory, list[Specimen]]] = {}

    async def attempt(replica: int) -> list[Finding]:
        diagnostician = subject.diagnosticians[replica]
        try:
            inventory = await within(subject.patience, diagnostician.inspect())
            if inventory.count:
                sample = await within(subject.patience, diagnostician.sample(SAMPLE_SIZE))
                held[replica] = inventory, [Specimen(stored) for stored in sample]
        except BackendError as error:
            return [failure(subject.key, subject.settings, replica, error)]
        where = f"at url[{replica}], " if len(subject.adapters) > 1 else ""
        return [
            replace(finding, key=f"{subject.key}.{finding.key}", message=where + finding.message)
            for finding in inventory.findings
        ]

    for found in await together(map(attempt, range(len(subject.adapters)))):
        findings += found
    if held:
        subject.replica = max(sorted(held), key=lambda replica: held[replica][0].count)
        subject.inventory, subject.sample = held[subject.replica]
    for replica, (inventory, _) in sorted(held.items()):
        if inventory.count < _LEAST_SHARE * subject.inventory.count:
            message = (
                f"holds {inventory.count:,} documents, "
                f"but url[{subject.replica}] holds {subject.inventory.count:,}"
            )
            fix = "List only copies of the same data in `url`."
            findings.append(Finding("warning", f"{subject.key}.url[{replica}]", message, fix))
    return sorted(held), [
        with_layout_hint(finding, subject) if finding.key.endswith("search_fields") else finding
        for finding in findings
    ]


async def try_searching(
    subject: Subject, replicas: Sequence[int], query: BackendQuery
) -> tuple[bool, list[Finding]]:
    """Whether any replica answers. The hits are the sample of a subject that has no other."""
    allowed = min(subject.settings.timeout or math.inf, subject.broker.timeout)
    answers: dict[int, list[Specimen]] = {}

    async def attempt(replica: int) -> Finding | None:
        for _ in ("cold", "warm"):
            started = now()
            try:
                answers[replica] = await subject.search(query, replica)
            except BackendError as error:
                return failure(subject.key, subject.settings, replica, error)
            if (took := now() - started) <= allowed:
                return None
        key = "timeout" if allowed == subject.broker.timeout else f"{subject.key}.timeout"
        spent, given = format_duration(took), format_duration(allowed)
        message = f"a search of {subject.name} took {spent}, and is given {given}"
        return Finding("problem", key, message, "Raise `timeout`.")

    findings = list(filter(None, await together(map(attempt, replicas))))
    if answers and subject.replica not in answers:
        subject.replica = min(answers)
    if answers and not subject.diagnostician:
        subject.sample = answers[subject.replica][:SAMPLE_SIZE]
    return bool(answers), findings
