"""OpenSearch as a store. Each batch stays once it is sent, and sending it again is harmless."""

import math
import re
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from contextlib import aclosing, suppress
from functools import partial

import msgspec

from search_broker.plugin import (
    And,
    BackendError,
    Fault,
    FieldKind,
    Filter,
    Or,
    Plan,
    Record,
    Selection,
    StatusError,
    TooLong,
    Unenforceable,
    holding,
    matches,
    some_of,
    split_key,
)
from search_broker.plugin.remote_store import (
    FILE,
    MARK,
    ORIGIN,
    PAGE,
    PLAIN_ID,
    RemoteStore,
    Step,
    in_time,
    is_ours,
    new_mark,
    refusal,
    request_sized,
    require_writable,
    stored_document,
    stored_record,
)
from search_broker_adapters.opensearch.analyzers import analysis_mark, index_settings
from search_broker_adapters.opensearch.arrivals import Arrivals
from search_broker_adapters.opensearch.clauses import EVERYTHING, Clause, all_of, any_of, terms
from search_broker_adapters.opensearch.client import (
    Client,
    MissingIndex,
    names_one_index,
    unless_serverless,
)
from search_broker_adapters.opensearch.dialects import Dialect
from search_broker_adapters.opensearch.filters import translate
from search_broker_adapters.opensearch.lookup import SchemaLookup
from search_broker_adapters.opensearch.mappings import missing_properties, stored_kinds
from search_broker_adapters.opensearch.reading import Reader, cause, json_reply, require_every_shard
from search_broker_adapters.opensearch.schema import Json, learn_schema
from search_broker_adapters.opensearch.settings import OpenSearchSettings
from search_broker_adapters.opensearch.uncommitted import Uncommitted

_MAX_ID_BYTES = 512
# A caller that never commits must not fill the memory with keys.
_MAX_UNCOMMITTED = 20_000
_PASSING = {429: Fault.THROTTLED} | dict.fromkeys((502, 503, 504), Fault.UNAVAILABLE)
_FIELD_LIMIT = re.compile(rb"Limit of total fields \[(\d+)\]")
_ENCODER = msgspec.json.Encoder()


class OpenSearchStore(RemoteStore[list[Json]]):
    """Its description is the mappings of each index that the name stands for."""

    def __init__(
        self,
        settings: OpenSearchSettings,
        client: Client,
        dialect: Dialect,
        needs_vector: bool,
        on_change: Callable[[], None],
    ) -> None:
        def renew() -> None:
            self._schemas.renew()
            on_change()

        super().__init__(settings, renew)
        self._settings = settings
        self._engine, self._needs_vector = dialect.name, needs_vector
        self._index = settings.index
        self._client = client
        self._schemas = SchemaLookup(self._client, settings.index)
        self._reader = Reader(self._client, settings.index)
        self._uncommitted = Uncommitted()
        self._arrivals = Arrivals(self._reader)

    async def commit(self) -> None:
        with self._uncommitted.refreshing(), suppress(MissingIndex):
            with unless_serverless():
                reply = await json_reply(self._client.indices.refresh(index=self._index))
                require_every_shard(reply)
                self._arrivals.forget()
            await self._arrivals.wait()

    async def aclose(self) -> None:
        await self._schemas.aclose()

    async def _describe(self) -> list[Json] | None:
        try:
            indices = await json_reply(self._client.indices.get_mapping(index=self._index))
        except MissingIndex:
            return None
        return [index["mappings"] for index in indices.values()] or None

    def _require_usable_settings(self) -> None:
        if not names_one_index(self._index):
            raise refusal(f"cannot write to {self._index!r}: `index` must name one index")
        if self._needs_vector:
            raise refusal(
                f"vectors are not written to {self._engine}, and this backend searches them: "
                "leave it out of the write"
            )

    def _steps(self, description: list[Json] | None, plan: Plan) -> list[Step]:
        if description is None:
            create = partial(self._create, self._new_mappings(plan))
            return [partial(self._within_field_limit, create, plan.kinds)]
        if (count := len(description)) != 1:
            raise refusal(f"cannot write to {self._index!r}: it stands for {count} indices")
        [mappings] = description
        require_writable(mappings.get("_meta"), f"index {self._index!r}", self._settings.writable)
        missing = missing_properties(plan.kinds, mappings, self._settings)
        if not missing:
            return []
        paths = {*stored_kinds(mappings), *plan.kinds}
        return [partial(self._within_field_limit, partial(self._extend, missing), paths)]

    async def _within_field_limit(self, step: Step, paths: Collection[str]) -> None:
        try:
            await step()
        except StatusError as error:
            if not (limit := _FIELD_LIMIT.search(error.body)):
                raise
            reason = f"index {self._index!r} would pass its limit of {int(limit[1]):,} fields"
            remedy = "leave some out"
            for name, count in Counter(path.partition(".")[0] for path in paths).most_common(1):
                if count > 1:
                    reason += f", with {count:,} in {name!r}"
                    remedy = 'make that a list of text such as "colour=red", leave it out'
            raise refusal(
                f"{reason}: {remedy}, or raise index.mapping.total_fields.limit, "
                "which for a new index takes an index template"
            ) from None

    def _kinds(self, description: list[Json]) -> Mapping[str, FieldKind]:
        return stored_kinds(description[0]) if len(description) == 1 else {}

    def _is_ours(self, description: list[Json]) -> bool:
        return is_ours(description[0].get("_meta"))

    def _new_mappings(self, plan: Plan) -> Json:
        # The plan has every field that holds a value, so nothing is left to be guessed.
        mark = new_mark() | analysis_mark(self._settings.language)
        mappings = {"_meta": {MARK: mark}, "dynamic": False}
        return mappings | {"properties": missing_properties(plan.kinds, mappings, self._settings)}

    async def _create(self, mappings: Json) -> None:
        body = {"settings": index_settings(self._settings.language), "mappings": mappings}
        try:
            await in_time(self._client.indices.create(index=self._index, body=body))
        except StatusError as error:
            if b"resource_already_exists_exception" not in error.body:
                raise

    async def _extend(self, properties: Json) -> None:
        body = {"properties": properties}
        with suppress(MissingIndex):  # The next round creates it.
            await in_time(self._client.indices.put_mapping(index=self._index, body=body))

    async def _pages(
        self, selection: Selection, fields: bool, vectors: bool
    ) -> AsyncGenerator[list[Record], None]:
        filter = selection.filter and self._settings.naming().with_parents(selection.filter)
        keys = set(selection.keys or ())
        try:
            if not keys:
                if self._uncommitted.size and not selection.ids:
                    await self.commit()
                changed = self._uncommitted.snapshot()
                keys = changed.keys_of(selection.ids or ())
                clause = await self._clause(selection, filter)
                async with aclosing(self._reader.search(clause, fields)) as pages:
                    async for hits in pages:
                        if selection.ids:
                            found = {hit["_id"] for hit in hits}
                            keys |= found & changed.keys_of(split_key(key)[0] for key in found)
                        yield [
                            _record(hit)
                            for hit in hits
                            if hit["_id"] not in keys
                            and ("matched_queries" not in hit or _passes(hit, filter))
                        ]
            ordered = sorted(keys)
            for start in range(0, len(ordered), PAGE):
                documents = await self._reader.get(ordered[start : start + PAGE], fields)
                yield [_record(each) for each in documents if _passes(each, filter)]
        except MissingIndex:
            return
        except TooLong:
            raise Unenforceable("it has more clauses than the server takes: use $in") from None

    async def _clause(self, selection: Selection, filter: Filter | None) -> Clause:
        parts: list[Filter] = [filter] if filter else []
        clauses = []
        if selection.ids and self._id_path:
            tests = holding(self._id_path, selection.ids)
            parts.append(Or(tuple(test for test in tests if test.values)))
        elif selection.ids:
            clauses.append(any_of([terms("_id", selection.ids), terms(PLAIN_ID, selection.ids)]))
        elif selection.files:
            clauses.append(terms(FILE, selection.files))
        elif selection.origins:
            clauses.append(terms(ORIGIN, selection.origins))
        if parts:
            # A filter alone may decide a large delete, which is worth a look at the mapping.
            schema = await in_time(
                self._schemas.for_filter(math.inf)
                if selection.ids
                else learn_schema(self._client, self._index)
            )
            clauses.append(translate(And(tuple(parts)), schema).clause)
        return {"bool": {"filter": all_of(clauses or [EVERYTHING])}}

    async def _send(
        self, description: list[Json], records: Sequence[Record], deleted: Sequence[str]
    ) -> None:
        actions = [*map(self._action, records)]
        actions += [_ENCODER.encode_lines([{"delete": {"_id": key}}]) for key in deleted]
        results: list[Json] = []
        try:
            for batch in request_sized(actions):
                reply = await json_reply(self._client.bulk(index=self._index, body=b"".join(batch)))
                results += [result for item in reply["items"] for result in item.values()]
        finally:
            self._uncommitted.add([*(record.id for record in records), *deleted])
            self._arrivals.expect(results)
        self._require_success(results)
        missed = [result["_id"] for result in results if result.get("result") == "not_found"]
        if missed and not self._is_ours(description):
            with unless_serverless():
                await self._delete_routed(missed)
        if self._uncommitted.size > _MAX_UNCOMMITTED:
            await self.commit()

    async def _delete_routed(self, keys: list[str]) -> None:
        """Something else may have stored them with a routing value, which a key does not give."""
        body = {"query": terms("_id", keys)}
        reply = await json_reply(
            self._client.delete_by_query(
                index=self._index, body=body, conflicts="proceed", refresh=True
            )
        )
        if reply["failures"] or reply["timed_out"]:
            raise BackendError("some documents were not deleted", Fault.UNAVAILABLE)

    def _action(self, record: Record) -> bytes:
        id, owner = split_key(record.id)
        if len(record.id.encode()) > _MAX_ID_BYTES:
            raise refusal(
                f"the id {id!r} is over {self._engine}'s {_MAX_ID_BYTES - len(owner)} bytes"
            )
        document = stored_document(record, self._settings.id_field, digest=record.digest)
        return _ENCODER.encode_lines([{"index": {"_id": record.id}}, document])

    def _require_success(self, results: list[Json]) -> None:
        failures = [result for result in results if "error" in result]
        what, total = f"index {self._index!r}", len(results)
        if refused := [each for each in failures if each["status"] not in _PASSING]:
            ids = [split_key(each["_id"])[0] for each in refused]
            causes = (
                f"{id!r}: {cause(each['error']).replace(each['_id'], id)}"
                for id, each in zip(ids, refused, strict=True)
            )
            raise BackendError(
                f"{what} refused {len(ids)} of {total} documents ({some_of(ids)})",
                Fault.REJECTED,
                detail="; ".join(causes),
            )
        if failures:
            raise BackendError(
                f"{what} could not take {len(failures)} of {total} documents now",
                _PASSING[failures[0]["status"]],
                detail=cause(failures[0]["error"]),
            )


def _record(document: Json) -> Record:
    return stored_record(document["_id"], document.get("_source", {}))


def _passes(document: Json, filter: Filter | None) -> bool:
    return filter is None or matches(filter, document.get("_source", {}))
