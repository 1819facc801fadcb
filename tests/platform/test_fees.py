"""Every fee, to the cycle, on two sizes of subnet and in both profiles."""

from itertools import product

import pytest

from cannery import Network, Subnet
from support import puppet as do
from support import wat
from support.prices import Prices
from support.puppet import REPLY, call, see
from support.shorthand import (
    DAY,
    GIB,
    MIB,
    PAGE,
    B,
    M,
    T,
    about,
    configure,
    create,
    install,
    pass_to_collection,
    proxied,
    rejected,
    status,
    top_up,
)

METHODS = [
    wat.update("echo", "(call $echo)"),
    wat.update("fail", "unreachable"),
    wat.query("read", wat.REPLY),
]
SMALL = wat.canister(*METHODS)


@pytest.fixture(params=product([13, 34], ["2026-08", "2025-10"]), ids="{0[0]}-{0[1]}".format)
def prices(request):
    return Prices(*request.param)


@pytest.fixture
def net(prices):
    return Network([Subnet(nodes=prices.nodes)], profile=prices.profile)


def spend(net, canister, start):
    """What a call cost the canister, and its trace."""
    before = net.balance(canister)
    done = start()
    net.settle()
    return before - net.balance(canister), done.trace


@pytest.mark.parametrize("rate", [1, 2], ids=["wasm32", "wasm64"])
@pytest.mark.parametrize(("method", "limit"), [("echo", 40 * B), ("fail", 40 * B), ("read", 5 * B)])
def test_ingress_and_execution(net, prices, rate, method, limit):
    canister = net.deploy(wat.canister(*METHODS, wasm64=rate == 2))
    cost, trace = spend(net, canister, lambda: net.submit(canister, method, bytes(1_001)))
    assert trace.instructions > 0
    ingress = prices.ingress(300 + len(method) + 1_001)
    assert cost == ingress + prices.execution(trace.instructions, limit, rate)


def test_a_missing_method_costs_the_base_fee_and_a_query_nothing(net, prices):
    canister = net.deploy(SMALL)
    cost, trace = spend(net, canister, lambda: net.submit(canister, "absent"))
    assert cost == prices.envelope(trace) + prices.execution(0)
    before = net.balance(canister)
    net.query(canister, "read")
    assert net.balance(canister) == before


def test_a_timer_pays_for_its_execution(net, prices):
    arm = wat.update("arm", f"(drop {wat.ic0('global_timer_set', 1)})", wat.REPLY)
    canister = net.deploy(wat.canister(arm, wat.hook("global_timer", "nop nop")))
    net.update(canister, "arm")
    before = net.balance(canister)
    net.tick()
    # One instruction to enter the function, and one for each `nop`.
    assert before - net.balance(canister) == prices.execution(3)


def test_the_caller_pays_for_both_directions_and_the_callee_for_its_execution(net, prices, deploy):
    caller, callee = deploy(net), net.deploy(SMALL)
    before = net.balance(callee)
    cost, trace = spend(net, caller, lambda: caller.submit(call(callee, method="echo", arg=777)))
    executions = sum(prices.execution(it.instructions) for it in trace.executions)
    assert len(trace.executions) == 2
    assert cost == prices.envelope(trace) + executions + prices.transmission(4 + 777, 777)
    assert before - net.balance(callee) == prices.execution(trace.calls[0].instructions)


def test_the_cost_calls_quote_the_subnets_prices(net, prices, deploy):
    quotes = [see("CostOfCall", 5, 1_000), see("CostOfCreation"), see("CostOfOutcall", 100, 2 * M)]
    quotes += [see("CostOfSignature", "test_key_1"), see("CostOfSignature", "key_1")]
    n = prices.nodes
    assert deploy(net).read(*quotes, REPLY) == [
        prices.transmission(1_005) + prices.prepayment(),
        prices.creation(),
        n * (3_000_000 + 60_000 * n + 400 * 100 + 800 * 2 * M),
        *(10 * B, 26_153_846_153),
    ]


def test_creation(net, prices):
    created = proxied(net, 3 * T).create_canister({})["canister_id"]
    assert net.balance(created) == 3 * T - prices.creation()
    attempt = proxied(net, prices.creation() - 1).create_canister.call({})
    with rejected(4, f"requires a fee of {prices.creation():_}"):
        attempt.result()
    assert attempt.trace.calls[0].refund == prices.creation() - 1


@pytest.mark.parametrize("wasm64", [False, True])
def test_an_install_is_one_execution_at_the_wasm32_rate(net, prices, wasm64):
    wasm, canister = wat.canister(*METHODS, wat.hook("init", "nop"), wasm64=wasm64), create(net)
    cost, trace = spend(net, canister, lambda: install(net, canister, wasm))
    assert cost == prices.envelope(trace) + prices.execution(trace.instructions, 300 * B)


def test_a_module_that_is_compiled_already_has_a_hundredth_of_the_variable_cost(net):
    first, second = (install(net, create(net), SMALL).instructions - 20 * M for _ in range(2))
    assert (first % 6_000, second) == (0, first // 100)
    net.advance(500)
    assert install(net, create(net), SMALL).instructions - 20 * M == first > 0


def test_management_work_has_no_base_fee(net, prices):
    canister = net.deploy(SMALL)

    def work_billed(method, **fields):
        request = about(canister, **fields)
        cost, trace = spend(net, canister, lambda: net.management[method].submit(request))
        assert trace.reject is None
        return cost - prices.envelope(trace)

    assert work_billed("upload_chunk", chunk=b"x") == prices.scale(200 * M)
    assert work_billed("upload_chunk", chunk=b"x") == prices.scale(200 * M)
    taking = work_billed("take_canister_snapshot")
    [snapshot] = net.management.list_canister_snapshots(about(canister))
    assert taking == prices.scale(2 * B + snapshot["total_size"])
    piece = {"snapshot_id": snapshot["id"], "kind": {"wasm_memory": {"offset": 0, "size": 999}}}
    assert work_billed("read_canister_snapshot_data", **piece) == prices.scale(5 * M + 999)
    assert work_billed("canister_status") == work_billed("stop_canister") == 0


@pytest.mark.parametrize(("allocation", "percent"), [(0, 0), (GIB + 1, 0), (0, 3)])
def test_rent(net, prices, allocation, percent):
    settings = {"memory_allocation": allocation, "compute_allocation": percent}
    canister = net.deploy(SMALL, cycles=1_000 * T, settings=settings)
    pass_to_collection(net)
    before = status(net, canister)
    daily = prices.daily_rent(max(before["memory_size"], allocation), percent)
    assert before["idle_cycles_burned_per_day"] == daily
    net.advance(7 * DAY)
    assert before["cycles"] - net.balance(canister) == 7 * daily


def test_an_open_call_pays_rent_on_the_room_for_its_response(net, prices, deploy):
    puppet = deploy(net)
    puppet.run(do.hold(), REPLY)
    seen = status(net, puppet)
    idle = prices.daily_rent(seen["memory_size"], message_bytes=2 * MIB)
    # The room also holds the response's header, which is under a kilobyte.
    assert 0 <= seen["idle_cycles_burned_per_day"] - idle <= prices.storage(1_024, DAY)


def test_the_freezing_threshold(net, prices, deploy):
    puppet = deploy(net, settings={"freezing_threshold": 1_000_003})
    balance, liquid = puppet.read(see("Balance"), see("LiquidBalance"), REPLY)
    daily = prices.daily_rent(status(net, puppet)["memory_size"])
    assert balance - liquid == daily * 1_000_003 // DAY


def test_an_update_needs_its_whole_prepayment_above_the_threshold(net, prices):
    canister = net.deploy(SMALL, cycles=10 * T)
    daily = prices.daily_rent(status(net, canister)["memory_size"])
    seconds = (net.balance(canister) - 10 * B) * DAY // daily
    configure(net, canister, freezing_threshold=seconds)
    ingress = prices.ingress(300 + len("echo"))
    missing = daily * seconds // DAY + ingress + prices.prepayment() - net.balance(canister)

    with net.rollback():
        top_up(net, canister, missing - 1)
        with rejected("IC0207", "please top up the canister with at least 1 additional cycles"):
            net.update(canister, "echo", b"")
    top_up(net, canister, missing)
    assert net.update(canister, "echo", b"") == b""


def test_small_settings_are_billed_afterwards_so_that_a_canister_can_be_thawed(net, prices):
    canister = net.deploy(SMALL)

    def set_threshold(seconds):
        request = about(canister, settings={"freezing_threshold": seconds})
        return spend(net, canister, lambda: net.management.update_settings.submit(request))

    assert set_threshold(2**63)[0] == 0
    cost, trace = set_threshold(0)
    assert cost == prices.ingress(len("update_settings") + len(trace.arg))


def test_reserved_cycles_begin_at_750_gib_of_subnet_memory(net, prices):
    filler = create(net, 10**18, memory_allocation=750 * GIB)
    assert status(net, filler)["reserved_cycles"] == 0

    first, second = (status(net, create(net, 10**16, memory_allocation=GIB)) for _ in range(2))
    assert first["reserved_cycles"] == prices.reserve(751 * GIB) > 0
    assert second["reserved_cycles"] == prices.reserve(752 * GIB) - prices.reserve(751 * GIB)
    assert second["cycles"] + second["reserved_cycles"] == 10**16


def test_growth_on_a_full_subnet_reserves_cycles(net, prices, deploy):
    puppet = deploy(net)
    create(net, 10**21, memory_allocation=1_000 * GIB, reserved_cycles_limit=10**21)
    used = 1_000 * GIB + status(net, puppet)["memory_size"]
    puppet.run(do.grow_stable(1_000), REPLY)
    expected = prices.reserve(used + 1_000 * PAGE) - prices.reserve(used)
    assert status(net, puppet)["reserved_cycles"] == expected


def test_a_system_subnet_charges_nothing(deploy):
    net = Network([Subnet(kind="system")])
    puppet = deploy(net, cycles=0)
    puppet.run(call(puppet, REPLY, then=[REPLY]))
    net.advance(365 * DAY)
    assert puppet.run(see("Balance"), see("CostOfCall", 1, 1), REPLY) == [0, 0]
