"""Building and asking the embedded backends, without a broker."""

from contextlib import aclosing

from search_broker.plugin import BackendQuery, Plan, Record
from search_broker_adapters.local.keyword import LocalKeywordAdapter
from search_broker_adapters.local.vector import LocalVectorAdapter

ADAPTERS = {"keyword": LocalKeywordAdapter, "vector": LocalVectorAdapter}
PLAN = Plan(kinds={})


def backend(kind, path, **settings):
    adapter = ADAPTERS[kind]
    return adapter(adapter.Settings(type=f"local-{kind}", path=path, **settings))


def record(id, text="pump", vector=(1, 0), chunk_of=None, **fields):
    fields = {"text": text, **fields}
    return Record(id=str(id), fields=fields, digest=text, vector=vector, chunk_of=chunk_of)


async def index(adapter, records, plan=PLAN, trim=None):
    async with aclosing(adapter.writer()) as writer:
        await writer.check(plan)
        await writer.begin(plan)
        await writer.write(records)
        await writer.trim(trim or {})
        await writer.commit()
    return adapter


async def search(adapter, text="pump", vector=(1, 0), limit=1000, **more):
    query = BackendQuery(text=text, vector=vector, limit=limit, **more)
    return (await adapter.search(query)).candidates


async def ids(adapter, *arguments, **more):
    return [candidate.id for candidate in await search(adapter, *arguments, **more)]
