"""Bills through `connect`, where each subnet has seen only its own part of a call."""

import time

import httpx
import pytest

from cannery import UsageError
from support.penpal import Penpal
from support.prices import Prices
from support.shorthand import ABSENT, M
from support.tally import eventually, tally


def test_a_call_across_subnets_is_billed_as_its_period_is(served):
    net = served.start()
    near, far = (Penpal.deploy(net, it) for it in net.subnets)
    with net.billing() as period:
        done = near.send(far, first=1, count=3, cycles=100 * M)
        done.result()
        eventually(lambda: len(near.answers()) == 3)
    bill = done.bill

    assert (bill[near].transfers, bill[far].transfers) == (-150 * M, 150 * M)
    assert [bill[it].subnet for it in (near, far)] == [0, 1]
    for pal in near, far:
        rent = period[pal].fees["memory"]
        assert period[pal].change == bill[pal].change - rent
        assert {**bill[pal].fees, "memory": rent} == {**period[pal].fees, "memory": rent}
    there = sum(Prices(34).execution(it.instructions) for it in done.trace.calls)
    assert bill.reprice(nodes=34)[far].total == there
    assert bill.project(per_day=2)[far].work_per_day == 2 * bill[far].total


def test_a_period_has_the_length_that_the_networks_clock_gives_it(served):
    net = served.start(1)
    kv = net.deploy(tally())
    began = time.monotonic()
    with net.billing(kv) as bill:
        net._order("advance", seconds=3_600)
        kv.add(1)
    assert 3_600 <= bill.seconds <= 3_601 + time.monotonic() - began
    with pytest.raises(UsageError, match="no canister"), net.billing(ABSENT):
        pass


@pytest.mark.parametrize("query", ["subnet=1", "subnet=-1", "offset=x"])
def test_a_page_of_canisters_that_cannot_be_is_refused(served, query):
    answer = httpx.get(f"{served.start(1).url}/_/canisters?{query}", trust_env=False, timeout=120)
    assert (answer.status_code, query.partition("=")[0] in answer.text) == (400, True)
