"""When rent is collected, what happens to a canister that runs short, and the record of fees."""

import pytest

from support import puppet as do
from support import wat
from support.prices import Prices
from support.puppet import RELEASE, REPLY, call, hold, see
from support.shorthand import (
    ALICE,
    DAY,
    GIB,
    OWNER,
    B,
    T,
    about,
    configure,
    create,
    freeze,
    in_flight,
    install,
    pass_to_collection,
    proxied,
    rejected,
    status,
    top_up,
)

SMALL = wat.canister(wat.update("go", wat.REPLY))


def consumed(net, canister):
    return net.management.canister_metrics(about(canister))["cycles_consumed"]


def fill_the_subnet(net):
    create(net, 10**21, memory_allocation=1_000 * GIB, reserved_cycles_limit=10**21)


def test_rent_is_collected_every_50th_round_once_10_seconds_have_passed(net, a):
    pass_to_collection(net)
    a.run(REPLY)
    before = status(net, a)
    net.advance(9)
    net.tick(40)
    net.advance(49)
    assert net.balance(a) == before["cycles"]
    net.advance(1)
    assert before["cycles"] - net.balance(a) == before["idle_cycles_burned_per_day"] * 59 // DAY


def test_rent_follows_the_size_at_each_collection(net, a):
    pass_to_collection(net)
    small = status(net, a)
    net.advance(DAY)
    growth = a.handle.run.call([do.grow_stable(16_384), REPLY])
    net.advance(DAY - 1)
    large = status(net, a)
    rent = small["cycles"] - large["cycles"] - growth.cycles
    at_first, later = (it["idle_cycles_burned_per_day"] for it in (small, large))
    assert rent == at_first + later * (DAY - 1) // DAY


def test_looking_at_a_canister_does_not_change_its_rent(net, a):
    watched = net.fork()
    for _ in range(20):
        net.advance(1_234)
        watched.advance(1_234)
        watched.balance(a)
        status(watched, a)
    assert watched.state_hash() == net.state_hash()


def test_rent_freezes_a_canister_and_then_uninstalls_it(net):
    canister = net.deploy(SMALL, cycles=2 * T, settings={"memory_allocation": GIB})
    net.management.take_canister_snapshot(about(canister))
    days = net.balance(canister) // Prices().daily_rent(GIB)

    net.advance((days - 29) * DAY)
    with rejected("IC0207", "out of cycles"):
        net.update(canister, "go")
    net.advance(29 * DAY - 100)
    assert status(net, canister)["module_hash"] is not None

    net.advance(DAY + 200)
    after = status(net, canister)
    assert (after["module_hash"], after["cycles"]) == (None, 0)
    assert (after["settings"]["memory_allocation"], after["settings"]["controllers"]) == (
        0,
        [OWNER],
    )
    assert after["memory_metrics"]["snapshots_size"] == 0
    info = proxied(net).canister_info(about(canister, num_requested_changes=20))
    assert (info["total_num_changes"], info["recent_changes"]) == (2, [])

    top_up(net, canister, T)
    install(net, canister, SMALL).result()
    assert net.update(canister, "go") == b""


def test_unpaid_rent_frees_the_compute_allocation_and_is_booked_as_an_uninstall(net):
    idle = [create(net, T + 1, compute_allocation=70, freezing_threshold=0) for _ in range(2)]
    with rejected("IC0101"):
        create(net, 10**18, compute_allocation=70)
    net.advance(DAY)
    create(net, 10**18, compute_allocation=70)
    fees = consumed(net, idle[0])
    assert sum(fees.values()) == T + 1
    assert fees["uninstall"] > 0


def test_unpaid_rent_rejects_open_calls(net, a, b):
    configure(net, a, compute_allocation=10, freezing_threshold=0)
    pending = in_flight(net, a.submit(call(b, hold(REPLY)), do.burn_cycles(10**18)))
    net.advance(1_000)
    with rejected("IC0406", "Canister has been uninstalled."):
        pending.result()


def test_only_a_controller_is_told_the_shortfall(net, a):
    freeze(net, a)
    with rejected("IC0207", "please top up the canister with at least "):
        a.run(REPLY)
    with net.caller(ALICE), rejected("IC0207") as caught:
        a.run(REPLY)
    assert caught.value.message == f"Canister {a.id} is out of cycles"


def test_burning_stops_at_the_freezing_threshold(a):
    burn = do.burn_cycles(2**127)
    liquid, burnt, left = a.run(see("LiquidBalance"), burn, see("LiquidBalance"), REPLY)
    assert (burnt, left) == (liquid, 0)


def test_growth_that_would_freeze_the_canister_fails(net, deploy):
    puppet = deploy(net, cycles=2 * T)
    with rejected("IC0532", "due to insufficient cycles"):
        puppet.run(do.grow_stable(100_000), REPLY)
    with rejected("IC0531", "Cannot increase memory allocation to"):
        configure(net, puppet, memory_allocation=10 * GIB)
    with rejected("IC0530", "Cannot increase compute allocation to"):
        configure(net, puppet, compute_allocation=1)


def test_an_install_needs_300_billion_cycles_above_the_threshold(net):
    canister = create(net, 320 * B)
    with rejected("IC0207", "Canister installation failed with `"):
        install(net, canister, SMALL).result()
    top_up(net, canister, 10 * B)
    assert install(net, canister, SMALL).result() is None


def test_a_snapshot_that_cannot_be_afforded_costs_only_its_ingress(net, deploy):
    puppet = deploy(net, cycles=2 * T)
    puppet.run(do.grow_stable(16_384), REPLY)
    attempt = net.management.take_canister_snapshot.call(about(puppet))
    with rejected("IC0532"):
        attempt.result()
    assert attempt.cycles == Prices().envelope(attempt.trace)


def test_the_reserved_cycles_limit(net, a):
    fill_the_subnet(net)
    with rejected("IC0533", "The current limit (5_000_000_000_000) would be exceeded by"):
        configure(net, a, memory_allocation=GIB)
    with rejected("IC0534", "due to its reserved cycles limit"):
        a.run(do.grow_stable(16_384), REPLY)
    assert status(net, a)["reserved_cycles"] == 0
    a.run(do.grow_stable(100), REPLY)
    with rejected("IC0540", "Cannot set the reserved cycles limit 1 below"):
        configure(net, a, reserved_cycles_limit=1)


def test_growth_within_an_allocation_reserves_nothing(net, a):
    configure(net, a, memory_allocation=GIB)
    fill_the_subnet(net)
    a.run(do.grow_stable(1_000), REPLY)
    assert status(net, a)["reserved_cycles"] == 0


def test_the_reserve_pays_rent_first_and_lowers_the_freezing_threshold(net, a):
    fill_the_subnet(net)
    a.run(do.grow_stable(100), REPLY)
    pass_to_collection(net)
    before = status(net, a)
    net.advance(DAY)
    after = status(net, a)
    assert after["cycles"] == before["cycles"]
    assert (
        before["reserved_cycles"] - after["reserved_cycles"] == after["idle_cycles_burned_per_day"]
    )
    assert a.read(see("LiquidBalance"), REPLY) == [after["cycles"]]


@pytest.mark.parametrize("allocation", [2_049 * GIB, 2**64 - 1])
def test_a_subnet_has_2_tib(net, allocation):
    with rejected("IC0101", "are available in the subnet"):
        create(net, 2**120, memory_allocation=allocation, reserved_cycles_limit=2**120)


def test_metrics_account_for_every_cycle_spent(net, b, puppet_wasm):
    created = proxied(net, 100 * T).create_canister({"settings": {"controllers": [OWNER]}})
    canister = created["canister_id"]
    install(net, canister, puppet_wasm, arg=b.encode()).result()
    configure(net, canister, compute_allocation=1)
    do.Puppet(net.canister(canister)).run(do.burn_cycles(7), call(b, REPLY, then=[REPLY]))
    net.advance(DAY)
    fees = consumed(net, canister)
    assert sum(fees.values()) == 100 * T - net.balance(canister)
    assert (fees["canister_creation"], fees["burned_cycles"]) == (500 * B, 7)
    assert {kind for kind, cycles in fees.items() if not cycles} == {"uninstall", "http_outcalls"}


def test_metrics_never_go_down(net, a, b):
    pending = in_flight(net, a.submit(call(b, hold(REPLY), then=[REPLY])))
    during = consumed(net, a)
    b.run(RELEASE, REPLY)
    pending.result()
    after = consumed(net, a)
    assert {kind for kind in after if after[kind] < during[kind]} == set()
