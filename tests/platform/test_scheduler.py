"""Rounds: long messages, cores, and the rates at which canisters may write and install."""

import pytest

from cannery import Network, Subnet
from support import puppet as do
from support.puppet import REPLY, call, note, see, trap, work
from support.shorthand import (
    MIB,
    B,
    T,
    about,
    configure,
    create,
    in_flight,
    install,
    rejected,
    rounds_until,
    status,
)


def test_a_long_message_takes_a_round_for_each_slice_of_2_billion(net, a):
    assert rounds_until(net, a.submit(work(2 * B - 10**7), REPLY)) == 1
    assert rounds_until(net, a.submit(work(7 * B), REPLY)) == 4


def test_a_long_message_blocks_only_its_own_canister(net, a, b):
    long = a.submit(note("start"), work(9 * B), note("end"), REPLY)
    behind = a.submit(note("behind"), REPLY)
    net.tick()
    assert rounds_until(net, b.submit(call(a, note("called")), REPLY)) == 1
    assert [long.done, behind.done] == [False, False]
    net.settle()
    assert a.journal()[:2] == ["start", "end"]
    assert sorted(a.journal()[2:]) == ["behind", "called"]


def test_a_long_message_is_atomic(net, a, b):
    long = in_flight(net, a.submit(note("lost"), call(b, note("lost")), work(7 * B), trap("no")))
    assert a.journal() == b.journal() == []
    with rejected("IC0503"):
        long.result()
    net.settle()
    assert a.journal() == b.journal() == []


def test_a_message_ends_at_40_billion_and_pays_for_them(net, a):
    endless = a.submit(work(41 * B))
    with rejected("IC0522", "limit of 40000000000 instructions"):
        endless.result()
    assert endless.instructions == 40 * B
    assert 40_005_000_000 < endless.cycles < 40_010_000_000


def test_the_management_canister_waits_for_a_paused_message(net, a, b):
    long = in_flight(net, a.submit(work(9 * B), REPLY))
    uninstall = net.management.uninstall_code.submit(about(a))
    assert rounds_until(net, net.management.start_canister.submit(about(b))) == 1
    uninstall.result()
    assert long.done
    assert long.result() == []


def test_ingress_to_a_paused_canister_is_still_paid_for(net, a):
    before = net.balance(a)
    long = in_flight(net, a.submit(work(7 * B), REPLY))
    behind = a.submit(REPLY)
    net.settle()
    assert behind.cycles > behind.instructions + 5_000_000 + 1_200_000
    assert before - net.balance(a) == long.cycles + behind.cycles


def test_a_fork_or_a_rollback_in_mid_message_ends_alike(net, a):
    long = in_flight(net, a.submit(see("Time"), work(7 * B), see("Counter", 0), REPLY))
    fork = net.fork()
    with net.rollback():
        net.settle()
        ending = net.height, net.state_hash()
    assert not long.done
    for it in fork, net:
        it.settle()
        assert (it.height, it.state_hash()) == ending
    assert do.Puppet(fork.canister(a.handle)).journal() == do.notes(long.result())


def test_height_500_aborts_a_paused_message_which_starts_over_at_no_charge(net, a):
    script = [see("Time"), work(5 * B), REPLY]
    with net.rollback():
        undisturbed = a.handle.run.call(script)
        costs = undisturbed.instructions, undisturbed.cycles
    net.tick(498 - net.height)
    long = in_flight(net, a.submit(*script))
    aborted_at = net.time_ns
    assert do.notes(long.result()) == [aborted_at + 1]
    assert net.height == 503
    assert (long.instructions, long.cycles) == costs


def test_long_messages_run_side_by_side(net, a, b, c):
    start = net.height
    calls = [puppet.submit(work(5 * B), REPLY) for puppet in (a, b, c)]
    net.settle()
    assert [it.result() for it in calls] == [[]] * 3
    assert net.height - start == 3


def test_more_long_messages_than_cores_all_finish(net, deploy):
    puppets = [deploy(net) for _ in range(6)]
    calls = [puppet.submit(work(4 * B), note("done"), REPLY) for puppet in puppets]
    assert [do.notes(it.result()) for it in calls] == [["done"]] * 6


def test_a_round_starts_no_message_after_2_billion_instructions(net, a):
    calls = [a.submit(work(8 * 10**8), REPLY) for _ in range(5)]
    net.tick()
    assert [it.done for it in calls] == [True] * 3 + [False] * 2


def test_a_compute_allocation_goes_first_when_the_cores_are_full(net, deploy):
    puppets = [deploy(net, cycles=10**16) for _ in range(5)]
    configure(net, puppets[-1], compute_allocation=100)
    calls = [[puppet.submit(work(101 * 10**7), REPLY) for _ in range(2)] for puppet in puppets]
    net.tick()
    served = [all(it.done for it in pair) for pair in calls]
    assert (served.count(True), served[-1]) == (4, True)


def test_management_work_has_its_own_budget_and_ingress_expires_waiting_for_it(net, a):
    """Writing to a snapshot counts 2 billion instructions, so there is one a round."""
    request = about(a, wasm_module_size=1, wasm_memory_size=0, stable_memory_size=0)
    created = net.management.upload_canister_snapshot_metadata(
        {**request, "globals": [], "certified_data": b""}
    )
    piece = about(a, **created, kind={"wasm_module": {"offset": 0}}, chunk=b"x")
    uploads = [net.management.upload_canister_snapshot_data.submit(piece) for _ in range(310)]
    net.advance(3_600)
    assert [it.result() for it in uploads[:299]] == [None] * 299
    for late in uploads[301:]:
        with rejected("IC0202", "timed out waiting to start executing."):
            late.result()


@pytest.mark.parametrize(("kind", "rounds"), [("application", 2), ("system", 1)])
def test_a_canister_that_wrote_150_mib_sits_a_round_out(deploy, kind, rounds):
    net = Network([Subnet(kind=kind)])
    writer = deploy(net)
    writer.run(do.scribble(151 * MIB), REPLY)
    assert rounds_until(net, writer.submit(REPLY)) == rounds


def test_a_canister_in_heap_debt_cannot_take_a_snapshot(net, a):
    a.run(do.scribble(151 * MIB), REPLY)
    with rejected("IC0210", f"Canister {a.id} is heap delta rate limited"):
        net.management.take_canister_snapshot(about(a))
    assert net.management.take_canister_snapshot(about(a))["total_size"] > 151 * MIB


def test_a_canister_in_heap_debt_cannot_resize_its_log(net, a):
    a.run(do.scribble(151 * MIB), REPLY)
    with rejected("IC0210", f"Canister {a.id} is heap delta rate limited"):
        net.management.update_settings(about(a, settings={"log_memory_limit": 8192}))


def test_a_long_install_spans_rounds_and_is_repaid_at_2_billion_a_round(net, a, puppet_wasm):
    start = net.height
    install(net, a, puppet_wasm, "reinstall", a.encode(work(7 * B))).result()
    assert net.height - start == 4
    for _ in range(3):
        with rejected("IC0209", f"Canister {a.id} is rate limited"):
            install(net, a, puppet_wasm, "reinstall", a.encode()).result()
    assert install(net, a, puppet_wasm, "reinstall", a.encode()).result() is None


def test_upgrade_waits_out_the_install_rate_limit(net, a, puppet_wasm):
    net.upgrade(a, puppet_wasm, [work(7 * B)])
    net.upgrade(a, puppet_wasm, [note("second")])
    assert a.journal() == ["second"]


def test_a_long_install_holds_up_its_canister_and_other_installs_only(net, a, b, puppet_wasm):
    empty = create(net, 10 * T)

    def start_install(canister, *script):
        request = about(canister, mode="reinstall", wasm_module=puppet_wasm, arg=a.encode(*script))
        return net.management.install_code.submit(request)

    a.run(note("old"), REPLY)
    long = in_flight(net, start_install(a, note("new"), work(9 * B)))
    other, behind = start_install(empty), a.submit(note("behind"), REPLY)
    assert rounds_until(net, b.submit(REPLY)) == 1
    assert [long.done, other.done, behind.done] == [False] * 3
    assert a.journal() == ["old"]
    net.settle()
    assert a.journal() == ["new", "behind"]
    assert status(net, empty)["module_hash"] is not None


def test_height_500_aborts_an_install_which_starts_over(net, a, puppet_wasm):
    net.tick(498 - net.height)
    version = status(net, a)["version"]
    net.upgrade(a, puppet_wasm, [note("once"), work(5 * B)])
    assert (net.height, a.journal(), status(net, a)["version"]) == (503, ["once"], version + 1)


def test_a_fork_in_mid_install_ends_alike(net, a, puppet_wasm):
    request = about(a, mode="reinstall", wasm_module=puppet_wasm, arg=a.encode(work(7 * B)))
    long = in_flight(net, net.management.install_code.submit(request))
    fork = net.fork()
    fork.settle()
    assert long.result() is None
    assert fork.state_hash() == net.state_hash()


def test_a_callback_and_its_cleanup_are_sliced_as_one_message(net, a, b):
    failing = call(b, REPLY, then=[work(3 * B), trap("no")], cleanup=[work(2 * B), note("done")])
    pending = in_flight(net, a.submit(failing))
    assert a.journal() == []
    net.tick()
    assert (pending.done, a.journal()) == (True, ["done"])


def test_a_system_subnet_has_higher_limits(deploy):
    puppet = deploy(Network([Subnet(kind="system")]))
    assert puppet.read(work(6 * B), REPLY) == []
