"""What a caller gets when one engine fails, after a first search that went well."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from benchmarks.frameworks.stores import TIMEOUT
from benchmarks.relay import Relay
from benchmarks.report import print_table
from search_broker import Broker
from tests.support.process import ExternalServer
from tests.support.stub import Stub, hang, reply

CAP_SECONDS = 12  # longer than the ten that opensearch-py waits by default
ENGINES = {"opensearch": "OpenSearch", "qdrant": "Qdrant"}
FAULTS = {"refuses": None, "answers 500": reply({"error": "broken"}, 500), "hangs": hang}


@asynccontextmanager
async def broker(engines, depth):
    """Unlike the contender that is timed, it lets a degraded answer through."""
    async with Broker.from_dict({"depth": depth} | engines.broker_settings()) as instance:
        yield lambda query: instance.search(query.text, vector=query.vector)


async def compare(contenders, query):
    """`contenders` has, for each name, its engines and what makes its search from them."""
    logging.disable()  # the clients log a traceback for each failure
    rows = []
    for fault, behaviour in FAULTS.items():
        async with AsyncExitStack() as stack:
            searches = {
                (engine, name): await _broken(stack, *contender, engine, behaviour, query)
                for engine in ENGINES
                for name, contender in contenders.items()
            }
            attempts = (_outcome(search, query) for search in searches.values())
            # Waiting can be shared. Quick failures go in turn, so as not to slow each other.
            if behaviour is hang:
                outcomes = await asyncio.gather(*attempts)
            else:
                outcomes = [await attempt for attempt in attempts]
        cells = dict(zip(searches, outcomes, strict=True))
        rows += [
            (f"{label} {fault}", *(cells[engine, name] for name in contenders))
            for engine, label in ENGINES.items()
        ]
    print(
        f"\nOne engine fails. The frameworks' clients time out at {TIMEOUT} s; plain has defaults\n"
    )
    print_table(("Fault", *contenders), rows)


async def _broken(stack, engines, searcher, engine, behaviour, query):
    relay = await stack.enter_async_context(Relay(getattr(engines, engine).url))
    relayed = replace(engines, **{engine: ExternalServer(relay.url)})
    search = await stack.enter_async_context(searcher(relayed))
    await search(query)
    if behaviour:
        await relay.turn_to((await stack.enter_async_context(Stub(behaviour))).url)
    else:
        await relay.refuse()
    await asyncio.sleep(0.02)  # for the client to see that its connection has closed
    return search


async def _outcome(search, query):
    started = time.perf_counter()
    try:
        async with asyncio.timeout(CAP_SECONDS) as cap:
            answer = await search(query)
    except Exception as error:
        if cap.expired():
            return f"still waiting at {CAP_SECONDS} s"
        outcome = type(error).__name__
    else:
        outcome = f"{len(getattr(answer, 'hits', answer))} hits"
        if getattr(answer, "degraded", False):
            outcome += ", marked degraded"
    return f"{outcome}, {1000 * (time.perf_counter() - started):,.0f} ms"
