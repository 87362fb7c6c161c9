import msgspec
import pytest

from search_broker.plugin import Candidate
from search_broker.resilience.guard import Guard
from search_broker.search.backend.deferral import DeferralPolicy
from tests.fakes import Fake, broker_of


def policy_for(document_size, latency=0.01, in_flight=0):
    guard = Guard("a", [Fake()], hedge=False, is_busy=bool)
    guard.replicas[0].latency, guard.replicas[0].in_flight = latency, in_flight
    policy = DeferralPolicy("auto", guard)
    policy.saw_documents([Candidate(1, None, msgspec.Raw(b"." * document_size))])
    return policy


def test_it_pays_only_for_enough_unused_bytes_and_with_time_to_spare():
    assert policy_for(2000).pays(90, time_left=2, now=0)
    assert not policy_for(500).pays(90, time_left=2, now=0)
    assert policy_for(500, in_flight=3).pays(90, time_left=2, now=0)
    assert not policy_for(2000, latency=1).pays(90, time_left=2, now=0)


def test_a_backend_that_is_slow_because_of_what_it_loads_is_not_kept_that_way():
    assert policy_for(50_000, latency=0.6).pays(40, time_left=2, now=0, highlight=True)


def test_a_slow_link_turns_it_off_for_a_while_unless_documents_are_huge():
    small, huge = policy_for(2000), policy_for(50_000)
    for policy in (small, huge) * 8:
        policy.saw_lone_fetch(0.04, now=0)
    assert [small.pays(90, 2, now) for now in (1, 6)] == [False, True]
    assert huge.pays(90, 2, now=1)


def test_a_busy_moment_is_not_taken_for_a_slow_link_until_it_lasts():
    policy, decisions = policy_for(2000), []
    for now, took in ((0, 0.001), (30, 0.04), (61, 0.04), (70, 0.001)):
        for _ in range(8):
            policy.saw_lone_fetch(took, now)
        decisions.append(policy.pays(90, 2, now))
    assert decisions == [True, True, False, True]


class Remote(Fake):
    async def fetch(self, query, candidates):
        return candidates


@pytest.mark.parametrize(("first_second_id", "defers"), [(0, True), (50, False)])
async def test_a_backend_whose_fields_are_seldom_wanted_defers_for_less(first_second_id, defers):
    fields = msgspec.Raw(msgspec.json.encode({"text": "." * 1500}))
    first, second = (
        Remote(*(Candidate(start + n, None, fields) for n in range(50)))
        for start in (0, first_second_id)
    )
    broker = broker_of(a=first, b=second)
    for _ in range(30):
        await broker.search("q")
    assert [bool(each.queries[-1].deferral) for each in (first, second)] == [False, defers]
