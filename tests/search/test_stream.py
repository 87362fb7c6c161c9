import asyncio

import anyio
import pytest

from search_broker import BlockingBroker, SearchFailed
from search_broker.plugin import BackendError
from tests.fakes import Fake, broker_of, ids, statuses
from tests.search.federating import counting


async def timed(stream):
    started = anyio.current_time()
    return [(round(anyio.current_time() - started, 3), each) async for each in stream]


async def test_a_response_comes_as_each_backend_lands(fake_clock):
    broker = broker_of(slow=counting(7, delay=0.5), quick=Fake("q", "a", delay=0.01))
    (first_at, first), (last_at, last) = await timed(broker.stream("q", total=True))
    assert (first_at, ids(first), first.is_final, first.degraded) == (
        0.01,
        ["q", "a"],
        False,
        False,
    )
    assert (statuses(first), first.total) == ({"slow": "pending", "quick": "ok"}, None)
    assert (last_at, last.is_final) == (0.5, True)
    assert last == await broker.search("q", total=True)


async def test_a_failure_alone_is_not_streamed_as_no_matches(fake_clock):
    broker = broker_of(a=Fake(error=BackendError("down")), b=Fake("b", delay=0.1))
    assert [ids(each) for _, each in await timed(broker.stream("q"))] == [["b"]]


async def test_a_failed_search_raises_after_what_had_landed(fake_clock):
    down = {"adapter": Fake(error=BackendError("down"), delay=0.1), "role": "required"}
    stream = broker_of(a=Fake("a"), b=down, c=Fake(delay=1)).stream("q")
    assert ids(await anext(stream)) == ["a"]
    with pytest.raises(SearchFailed):
        await anext(stream)


async def test_the_fused_order_comes_before_a_slow_stage(fake_clock):
    async def reverse(query, hits):
        await anyio.sleep(0.3)
        return hits[::-1]

    seen = await timed(broker_of({"stages": [reverse]}, a=Fake("1", "2")).stream("q"))
    assert [(at, ids(each)) for at, each in seen] == [(0, ["1", "2"]), (0.3, ["2", "1"])]


async def test_leaving_early_cancels_the_rest(fake_clock):
    slow, before = Fake(delay=1), asyncio.all_tasks()
    broker = broker_of({"admission": {"max_in_flight": 1, "max_waiting": 0}}, a=Fake("a"), b=slow)
    async for _ in broker.stream("q"):
        break
    await anyio.sleep(0.001)
    assert (slow.running, asyncio.all_tasks()) == (0, before)
    assert not (await broker.search("q")).degraded


async def test_a_slow_reader_does_not_cost_the_deadline(fake_clock):
    responses = []
    async for response in broker_of(a=Fake("a"), b=Fake("b", delay=0.1)).stream("q"):
        responses.append(response)
        await anyio.sleep(5)
    assert (ids(responses[-1]), responses[-1].degraded) == (["a", "b"], False)


def test_a_blocking_broker_streams_and_can_leave_early():
    slow = Fake("b", delay=0.05)
    with BlockingBroker(broker_of({"timeout": "60s"}, a=Fake("a"), b=slow)) as broker:
        assert [ids(each) for each in broker.stream("q")] == [["a"], ["a", "b"]]
        slow.delay = 60
        for _ in broker.stream("q"):
            break
        assert slow.running == 0
