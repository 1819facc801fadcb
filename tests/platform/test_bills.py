"""`call.bill`, a period's bill, and what they come to in a month."""

import json
import math

import pytest

from cannery import Halted, Network, Subnet, UsageError
from cannery.faults import Stall
from support import puppet as do
from support.prices import Prices
from support.puppet import RELEASE, REPLY, call, hold
from support.shorthand import ABSENT, DAY, B, T, about, configure, in_flight, rejected, status
from support.tally import tally
from support.wat import canister, hook

PRICES = Prices()


def executions(trace, prices=PRICES):
    return sum(prices.execution(it.instructions) for it in trace.executions)


def test_what_a_call_through_two_canisters_costs(net, a, b, c):
    before = {it.id: net.balance(it) for it in (a, b, c)}
    done = a.handle.run.call([call(b, do.accept(T), REPLY, cycles=3 * T, then=[REPLY])])
    bill, outer, [inner] = done.bill, done.trace, done.trace.calls

    assert bill[a].fees == {
        "ingress": PRICES.envelope(outer),
        "instructions": executions(outer),
        "transmission": PRICES.transmission(len("run") + len(inner.arg), len(inner.reply)),
    }
    assert bill[b].fees == {"instructions": executions(inner)}
    assert (bill[a].transfers, bill[b].transfers, c in bill) == (-T, T, False)
    assert [bill[it].change for it in (a, b)] == [net.balance(it) - before[it.id] for it in (a, b)]
    assert bill.total == done.cycles == -bill.change == sum(bill.fees.values())
    assert (bill.xdr, bill.fees["outcall"], bill.seconds) == (bill.total / T, 0, None)
    assert [it.canister for it in bill.lines] == [a.id, b.id]


@pytest.mark.parametrize("nodes", [13, 34])
def test_an_empty_heartbeat_shows_its_cycles_a_day_and_its_days_until_frozen(nodes):
    net, prices = Network([Subnet(nodes)]), Prices(nodes)
    heart = net.deploy(canister(hook("heartbeat")), cycles=10 * T)
    with net.billing() as hour:
        net.advance(3600)
    left, outlook = net.balance(heart), hour.project()[heart]

    # A round a second, each for the base fee and the few instructions of entering the function.
    assert outlook.work_per_day == pytest.approx(DAY * prices.execution(0), rel=1e-3)
    rent = prices.daily_rent(status(net, heart)["memory_size"])
    assert (outlook.idle_per_day, outlook.per_month) == (rent, 30 * (outlook.work_per_day + rent))
    assert outlook.days_until_frozen == (left - 30 * rent) / outlook.per_day
    shown = str(hour.project())
    assert f"{outlook.work_per_day:,}" in shown
    assert f"{outlook.days_until_frozen:.1f} days" in shown


def test_a_canister_freezes_on_the_day_that_was_projected():
    net = Network()
    kv = net.deploy(tally(), cycles=40 * T, settings={"compute_allocation": 1})
    days = kv.add.call(1).bill.project(per_day=0).days_until_frozen
    assert 5 < days < 30
    net.advance(math.floor(days * DAY) - 600)
    assert kv.total() == 1
    net.advance(1200)
    with rejected("IC0207"):
        kv.total()


def test_a_projected_day_is_what_a_day_of_those_calls_costs():
    net = Network()
    kv = net.deploy(tally())
    kv.add(1)
    month = kv.add.call(1).bill.project(per_day=24)
    before = net.balance(kv)
    for _ in range(24):
        kv.add(1)
        net.advance(3600)
    # The last minute's rent is yet to be collected.
    assert 0 <= month.per_day - (before - net.balance(kv)) < month.idle_per_day // 1000
    assert month.xdr_per_month == 30 * month.per_day / T


def test_a_projection_counts_what_a_call_pays_to_others(a, b):
    month = a.handle.run.call([call(b, do.accept(B), REPLY, cycles=B, then=[REPLY])]).bill.project(
        9
    )
    payer = month[a]
    spare = payer.balance - payer.freezing_threshold
    assert payer.days_until_frozen == month.days_until_frozen == spare / (payer.per_day + 9 * B)
    assert month[b].days_until_frozen is None
    assert "never" in str(month)


def test_a_repriced_projection_has_the_rent_of_that_subnet(net, a):
    month = a.handle.run.call([REPLY]).bill.reprice(nodes=34, profile="2025-10").project(1)
    assert month.idle_per_day == Prices(34, "2025-10").daily_rent(status(net, a)["memory_size"])


def test_a_calls_projection_says_that_it_leaves_timers_out(net, a):
    assert "leaves out" not in str(a.handle.run.call([REPLY]).bill.project(1))
    done = a.handle.run.call([do.set_timer(net.time_ns + 10**12), REPLY])
    assert "leaves out the heartbeats and timers" in str(done.bill.project(1))


def test_an_open_call_is_billed_for_what_it_has_prepaid(net, a, b):
    before = net.balance(a)
    pending = in_flight(net, a.submit(call(b, hold(REPLY), cycles=T, then=[REPLY])))
    assert pending.bill[a].change == net.balance(a) - before < -T - PRICES.prepayment()
    assert pending.bill.reprice(nodes=34).is_estimate
    b.run(RELEASE, REPLY)
    pending.result()
    assert pending.bill[a].change == net.balance(a) - before > -B
    assert not pending.bill.reprice(nodes=34).is_estimate


def test_a_query_is_free(a):
    bill = a.handle.read.call([REPLY]).bill
    assert (bill.total, bill.lines, bill.project(5).per_month) == (0, [], 0)
    assert "Queries are free" in str(bill)


def test_repricing_twice_starts_from_what_was_paid(a):
    bill = a.handle.run.call([REPLY]).bill
    twice = bill.reprice(nodes=34).reprice(profile="2025-10")
    assert twice.fees == bill.reprice(nodes=34, profile="2025-10").fees != bill.fees
    assert twice.reprice(nodes=13, profile="2026-08").fees == bill.fees
    assert bill.reprice(kind="system").total == 0


def test_a_period_has_rent_and_timers_and_ends_with_its_block(net, a, b):
    configure(net, a, compute_allocation=2)
    a.run(do.on("Timer", do.burn_cycles(B)), do.set_timer(net.time_ns + 10**9), REPLY)
    before = net.balance(a)
    with net.billing(a) as bill:
        net.advance(10)
        assert bill.fees["burned"] == B
        net.advance(DAY - 10)
    change = net.balance(a) - before
    a.run(REPLY)
    assert (bill.change, bill[a].transfers, b in bill) == (change, 0, False)
    assert bill.fees.keys() == {"instructions", "burned", "memory", "compute_allocation"}
    assert bill.fees["compute_allocation"] == pytest.approx(2 * 10**7 * DAY, rel=1e-3)
    assert bill.seconds == pytest.approx(DAY)


def test_a_period_has_canisters_that_came_and_went(net, a, b):
    before = net.balance(b)
    with net.billing() as bill:
        new = net.deploy(tally())
        net.management.stop_canister(about(b))
        net.management.delete_canister(about(b))
    assert (bill[new].change, bill[b].change, bill[a].change) == (net.balance(new), -before, 0)
    assert bill[b].name.endswith("(deleted)")
    assert {it.canister for it in bill.project(1).lines} >= {new.id, a.id}


def test_a_period_outlasts_an_error_and_a_rollback(net, a):
    with rejected("IC0503") as caught, net.rollback(), net.billing() as bill:
        a.run(do.trap("no"))
    assert bill.total == caught.value.trace.cycles > 0


def test_a_period_is_repriced_by_scaling():
    def hour(nodes):
        net = Network([Subnet(nodes)])
        kv = net.deploy(tally())
        with net.billing() as bill:
            kv.add(1)
            net.advance(3600)
        return bill

    guess = hour(13).reprice(nodes=34)
    assert guess.is_estimate
    assert "would cost about" in str(guess)
    assert dict(guess.fees) == pytest.approx(dict(hour(34).fees), rel=1e-4)
    with pytest.raises(UsageError, match="cannot be repriced for another profile"):
        guess.reprice(profile="2025-10")


def test_a_bill_prints_as_a_table(write):
    net = Network([Subnet(), Subnet(nodes=34)])
    shop = net.deploy(write("shop.wasm", tally()))
    ledger = net.deploy(write("ledger.wasm", tally()), subnet=1)
    done = shop.relay.call(ledger.id, "refuse")
    bill, dear = done.bill, executions(done.trace.calls[0], Prices(34))
    lines = [line.split() for line in str(bill).splitlines()]
    assert lines[0][:5] == ["The", "call", "cost", f"{done.cycles:,}", "cycles"]
    place = lines.index(["ledger", "(34", "nodes)", f"{dear:,}", f"{dear / done.cycles:.1%}"])
    assert lines[place + 1][:2] == ["instructions", f"{dear:,}"]
    assert ["All", "canisters", f"{done.cycles:,}", "100.0%"] in lines
    assert f"{dear:,}" in bill._repr_html_()
    data = json.loads(json.dumps(bill.to_json()))
    assert {it["name"]: it["total"] for it in data["canisters"]}["ledger"] == dear


def test_with_tracing_off_a_call_has_only_its_answer_and_a_period_is_still_billed():
    net = Network(tracing=False)
    kv = net.deploy(tally())
    before = net.balance(kv)
    with net.billing() as bill:
        calls = [kv.add.call(2), kv.total.call(), net.fork().canister(kv).add.call(1)]
    assert [it.result() for it in calls] == [2, 2, 3]
    assert {(it.trace, it.bill, it.instructions, it.cycles) for it in calls} == {(None,) * 4}
    assert bill.total == before - net.balance(kv) > 0
    with rejected("IC0503") as caught:
        kv.fail()
    assert caught.value.trace is None
    net.tracing = True
    assert kv.add.call(1).bill.total > 0


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda bill: bill.reprice(nodes=0), "1 to 100 nodes, not 0"),
        (lambda bill: bill.reprice(nodes="34"), "not '34'"),
        (lambda bill: bill.reprice(kind="big"), "no kind of subnet"),
        (lambda bill: bill.reprice(profile="2019"), 'no profile "2019", only 2026-08'),
        (lambda bill: bill.reprice(profile=2026), "name is text"),
        (lambda bill: bill.project(), "Say how often"),
        (lambda bill: bill.project(-1), "not -1"),
        (lambda bill: bill.project(math.nan), "not nan"),
        (lambda bill: bill.project("9"), "not '9'"),
        (lambda bill: bill.fees["instruction"], "Did you mean 'instructions'"),
        (lambda bill: bill[ABSENT], "not on this bill"),
        (lambda bill: bill.project(1)[ABSENT], "not on the bill"),
    ],
)
def test_a_slip_is_named(a, slip, message):
    with pytest.raises(UsageError, match=message):
        slip(a.handle.run.call([REPLY]).bill)


def test_a_slip_with_a_period_is_named(net, a):
    with pytest.raises(UsageError, match=f"no canister {ABSENT}"), net.billing(a, ABSENT):
        pass
    with net.billing() as bill:
        a.run(REPLY)
    with pytest.raises(UsageError, match="under a second"):
        bill.project()
    assert bill.project(per_day=3)[a].work_per_day == 3 * bill.total


def test_a_canister_between_subnets_is_not_taken_for_deleted():
    net = Network([Subnet()] * 3)
    kv = net.deploy(tally())
    before = net.balance(kv)
    with net.billing() as bill:
        with net.inject(Stall(subnet=2, to=0)):
            with pytest.raises(Halted):
                net.migrate(kv, 1)
            net.inject(Stall(to=1))
        net.settle()
        with pytest.raises(Halted, match="between subnets"):
            _ = bill.total
        net.heal()
        net.settle()
    assert (bill[kv].subnet, bill[kv].change) == (1, net.balance(kv) - before)
