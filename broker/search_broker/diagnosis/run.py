"""One check, top to bottom. A fault is reported once, and what depends on it is left out."""

import json
import shlex
from collections.abc import Awaitable, Mapping
from contextlib import AsyncExitStack, aclosing, suppress
from itertools import compress
from typing import Any, TypeVar

from msgspec.structs import replace

from search_broker.components import Components
from search_broker.diagnosis.agreement import fullest, is_written_by_us, sync_command
from search_broker.diagnosis.calls import compared, failure, together, within
from search_broker.diagnosis.corpus import CorpusCheck, scrubbed
from search_broker.diagnosis.fields import check_fields
from search_broker.diagnosis.indexes import corpora_of
from search_broker.diagnosis.services import ANY_QUERY, inspect, try_embedder, try_searching
from search_broker.diagnosis.subject import Subject
from search_broker.diagnosis.vectors import check_model, check_own_vectors, wrong_dimensions
from search_broker.model.diagnosing import Finding
from search_broker.model.errors import BackendError, InvalidQuery, Unenforceable
from search_broker.model.filter_syntax import Scope, parse_scope
from search_broker.search import checks
from search_broker.search.arguments import SearchArguments
from search_broker.settings.schema import BrokerSettings
from search_broker.writing.patience import Patience
from search_broker.writing.targets import Target

T = TypeVar("T")

# A cold service is slower than a search can wait for, and is not broken for that.
_PATIENCE = 5.0
# Preparing may download a model.
_PATIENCE_TO_PREPARE = 300.0
_NOBODY = "search-broker-check"


async def check(
    settings: BrokerSettings,
    *,
    query: str | None = None,
    scope: Mapping[str, Any] | None = None,
    timeout: float | None = None,
    config: str = "FILE",
) -> list[Finding]:
    """Everything found, good and bad.

    `timeout` is for each call to a service. `config` names the settings in suggested commands.
    """
    text = None if query is None else checks.text(query)
    given = {} if scope is None else parse_scope(scope)
    async with aclosing(Components(settings)) as components, AsyncExitStack() as stack:
        run = _Run(components, settings, timeout or max(settings.timeout, _PATIENCE), text, given)
        for subject in run.subjects:
            for diagnostician in subject.diagnosticians:
                stack.push_async_callback(diagnostician.aclose)
        return await run.findings(config)


class _Run:
    def __init__(
        self,
        components: Components,
        settings: BrokerSettings,
        patience: float,
        query: str | None,
        scope: Scope,
    ) -> None:
        self._components, self._settings = components, settings
        self._patience, self._query, self._scope = patience, query, scope
        context = components.resolver.resolve(SearchArguments(ANY_QUERY, highlight=False))
        components.writes.patience = Patience(call=patience, retries=patience, at_first=0)
        self.subjects: list[Subject] = []
        self._untested: list[Finding] = []
        for name, configured in components.backends.items():
            try:
                backend = configured.for_scope(scope)
            except InvalidQuery as error:
                example = json.dumps(dict.fromkeys(configured.settings.named_by(), "acme"))
                fix = f"Say whose index to examine, as in --scope {shlex.quote(example)}."
                finding = Finding("problem", f"backends.{name}", f"not tested: {error}", fix)
                self._untested.append(finding)
            else:
                self.subjects.append(Subject(backend, self._store_of(name), context, patience))
        self._found: dict[Subject, list[Finding]] = {subject: [] for subject in self.subjects}
        self._replicas: dict[Subject, list[int]] = {}

    async def findings(self, config: str) -> list[Finding]:
        for plugin in self._components.plugins:
            with suppress(BackendError):  # It will fail again when asked, and be reported then.
                await within(_PATIENCE_TO_PREPARE, plugin.prepare())
        first = [*map(self._embedder, self._settings.embedders), *map(self._inspect, self.subjects)]
        findings = [finding for found in await together(first) for finding in found]

        answered = await together(map(self._search, self.subjects))
        usable = [subject for subject, ok in zip(self.subjects, answered, strict=True) if ok]
        await together(self._examine(subject, usable) for subject in usable)
        findings = self._scrubbed(findings)
        self._found = {subject: self._scrubbed(found) for subject, found in self._found.items()}
        ours = list(compress(self.subjects, await together(map(is_written_by_us, self.subjects))))
        no_id = list(filter(self._has_no_id, usable))
        corpus_check = CorpusCheck(ours, no_id, config, self._components.observer.scrub)
        of_corpora: list[Finding] = []
        for corpus in corpora_of(self.subjects):
            whole = [index for index in corpus if all(shard in usable for shard in index.shards)]
            of_corpora += await corpus_check.findings(whole)
            plain = [index for index in corpus if not index.is_sharded and index.first in ours]
            if sources := [index for index in plain if index in whole]:
                for other in (index for index in plain if index not in whole):
                    command = sync_command(config, fullest(sources), [other])
                    await self._offer_to_fill(other.first, command)
        for subject, found in self._found.items():
            if all(finding.level == "ok" for finding in found):
                findings.append(_summary(subject))
            findings += found
        return findings + self._untested + of_corpora

    def _scrubbed(self, findings: list[Finding]) -> list[Finding]:
        return scrubbed(findings, self._components.observer.scrub)

    def _store_of(self, name: str) -> Target | None:
        with suppress(InvalidQuery):
            [target] = self._components.writes.targets(None, [name], self._scope)
            return target if target.can_find else None
        return None

    async def _embedder(self, name: str) -> list[Finding]:
        if not (embedder := self._components.embedders.get(name)):
            fix = f"Set `embedder: {name}` on a backend, or remove it."
            return [Finding("warning", f"embedders.{name}", "no backend uses it", fix)]
        section = self._settings.embedders[name]
        working, findings = await try_embedder(
            name, section, embedder.guard.plugins, self._patience
        )
        for subject in self.subjects:
            if subject.settings.embedder == name:
                subject.embedder = working
        return findings

    async def _inspect(self, subject: Subject) -> list[Finding]:
        self._replicas[subject], self._found[subject] = await inspect(subject)
        return []

    async def _search(self, subject: Subject) -> bool:
        """Whether the subject can be examined further."""
        found = self._found[subject]
        if not self._replicas[subject]:
            return False
        if not (subject.can_search or subject.diagnostician):
            fix = "Give it an `embedder` that works."
            found.append(Finding("warning", subject.key, "not tested: it needs a vector", fix))
        if not subject.can_search:
            return bool(subject.diagnostician)
        if verdict := await self._compare(check_own_vectors(subject), f"{subject.key}.embedder"):
            found.append(verdict)
            if not subject.is_same_model:
                subject.embedder = None
                return True
        text = self._query or next(
            (s.query for each in (subject, *self.subjects) for s in each.sample if s.query),
            ANY_QUERY,
        )
        try:
            query = await subject.query(text, {})
            made = len(query.vector or ())
            if subject.embedder and (mismatch := wrong_dimensions(subject, made)):
                found.append(mismatch)
                subject.embedder = None
                return True
            if not subject.diagnostician and (scope := self._any_scope()):
                query, subject.scope = await subject.query(text, scope), scope
        except Unenforceable as error:
            found.append(failure(subject.key, subject.settings, 0, error))
        except BackendError as error:
            found.append(Finding("problem", f"{subject.key}.embedder", str(error)))
            return False
        has_answered, findings = await try_searching(subject, self._replicas[subject], query)
        found += findings
        if has_answered and not subject.sample:
            fix = "Pass a --query, and any --scope, that has hits, so that they can be examined."
            found.append(Finding("ok", subject.key, f"the trial search found nothing. {fix}"))
        return has_answered

    async def _examine(self, subject: Subject, usable: list[Subject]) -> None:
        found = self._found[subject]
        try:
            async for finding in check_fields(subject, usable):
                found.append(finding)
        except BackendError as error:
            found.append(failure(subject.key, subject.settings, subject.replica, error))
            return
        related = [each for each in usable if each is not subject and each.holds == subject.holds]
        if verdict := await self._compare(check_model(subject, related), f"{subject.key}.embedder"):
            found.append(verdict)

    async def _offer_to_fill(self, subject: Subject, command: str) -> None:
        assert subject.target
        with suppress(BackendError):
            async with aclosing(subject.target.scan(fields=False)) as batches:
                if (found := self._found[subject]) and not await anext(batches, None):
                    fix = f"{found[0].fix or ''} To fill it, run `{command}`."
                    found[0] = replace(found[0], fix=fix.strip())

    async def _compare(self, comparison: Awaitable[T], key: str) -> T | Finding:
        return await compared(comparison, key, self._patience)

    def _any_scope(self) -> Scope:
        """A real document's, unless the user gave one."""
        scope: Scope = dict.fromkeys(self._settings.scope.required, (_NOBODY,))
        for subject in reversed(self.subjects):
            if subject.sample:
                scope = {**scope, **subject.scope_of(subject.sample[0])}
        return {**scope, **self._scope}

    def _has_no_id(self, subject: Subject) -> bool:
        keys = (f"{subject.key}.id_field", f"{subject.key}.id_hash")
        return any(f.level == "problem" and f.key in keys for f in self._found[subject])


def _summary(subject: Subject) -> Finding:
    facts = [f"{subject.inventory.count:,} documents" if subject.diagnostician else "answers"]
    if len(subject.adapters) > 1:
        facts.append(f"{len(subject.adapters)} replicas")
    if subject.adapters[0].needs_vector and not subject.settings.embedder:
        facts.append("no `embedder`, so a search must bring its vector")
    return Finding("ok", subject.key, ", ".join(facts))
