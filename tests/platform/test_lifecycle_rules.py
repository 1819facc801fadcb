"""The rules of a canister's life that are easy to get wrong. Each test is named for its rule."""

import pytest

from support import puppet as do
from support import wat
from support.puppet import MANAGEMENT, RELEASE, REPLY, Rejected, call, hold, note, on, see, trap
from support.shorthand import (
    MIB,
    PAGE,
    SECOND,
    about,
    configure,
    freeze,
    in_flight,
    install,
    rejected,
    status,
    texts,
    thaw,
)

KEEPS_HEAP = wat.custom("icp:private enhanced-orthogonal-persistence", "")


def heap(net, canister):
    return status(net, canister)["memory_metrics"]["wasm_memory_size"]


def test_stopping_refuses_new_calls_while_callbacks_run_and_call_further(net, a, b, c):
    further = call(c, REPLY, then=[REPLY])
    pending = in_flight(net, a.submit(call(b, hold(REPLY), then=[see("Status"), further])))
    stop = in_flight(net, net.management.stop_canister.submit(about(a)))

    assert status(net, a)["status"] == {"stopping": None}
    with rejected("IC0509", f"Canister {a.id} is stopping"):
        a.run(REPLY)
    assert c.run(call(a, then=[REPLY])) == [Rejected(5, f"Canister {a.id} is stopping")]

    b.run(RELEASE, REPLY)
    stop.result()
    assert pending.done
    assert do.notes(pending.result()) == [[], 2, []]
    assert status(net, a)["status"] == {"stopped": None}


def test_stopping_goes_on_after_the_request_has_timed_out(net, a, b):
    in_flight(net, a.submit(call(b, hold(REPLY))))
    start = net.time_ns
    with rejected("IC0206", "Stop canister request timed out"):
        net.management.stop_canister(about(a))
    assert (net.time_ns - start) // SECOND == 300
    assert status(net, a)["status"] == {"stopping": None}
    b.run(RELEASE, REPLY)
    net.settle()
    assert status(net, a)["status"] == {"stopped": None}


def test_stopping_is_cancelled_by_a_start(net, a, b):
    in_flight(net, a.submit(call(b, hold(REPLY))))
    stop = in_flight(net, net.management.stop_canister.submit(about(a)))
    net.management.start_canister(about(a))
    with rejected("IC0511", f"Canister {a.id}'s stop request was cancelled."):
        stop.result()
    assert a.run(see("Status"), REPLY) == [1]


def test_uninstall_rejects_open_calls_and_their_callbacks_never_run(net, a, b, c, puppet_wasm):
    waiting = call(c, hold(REPLY), then=[note("called back")])
    from_user = b.submit(waiting)
    from_canister = a.submit(call(b, waiting, cycles=7, then=[see("Refunded"), REPLY]))
    net.tick(2)
    net.management.uninstall_code(about(b))

    with rejected("IC0406", "Canister has been uninstalled."):
        from_user.result()
    assert do.notes(from_canister.result()) == [Rejected(4, "Canister has been uninstalled."), 7]
    install(net, b, puppet_wasm, arg=a.encode()).result()
    c.run(RELEASE, REPLY)
    net.settle()
    assert b.journal() == []


def test_uninstall_clears_certified_data_timer_logs_and_chunks(net, a, puppet_wasm):
    a.run(do.certify(b"certified"), do.set_timer(2**63), do.say("logged"), REPLY)
    net.management.upload_chunk(about(a, chunk=b"chunk"))
    net.management.uninstall_code(about(a))
    assert net.logs(a) == net.management.stored_chunks(about(a)) == []
    install(net, a, puppet_wasm, arg=a.encode(do.set_timer(0))).result()
    assert a.journal() == [0]
    assert a.certified_data() == b""


def test_uninstall_differs_from_a_reinstall_which_rejects_no_open_call(net, a, b, puppet_wasm):
    pending = in_flight(net, a.submit(call(b, hold(REPLY))))
    install(net, a, puppet_wasm, "reinstall", a.encode()).result()
    assert not pending.done


def narrator(name, *traps):
    """Prints the name of each hook that runs, and has a global to lose."""
    stages = ["start", "init", "pre_upgrade", "post_upgrade"]
    fields = ["(global $set (mut i64) (i64.const 0))", "(start $start)"]
    for place, stage in enumerate(stages, 1):
        text = f"{name} {stage}"
        body = wat.ic0("debug_print", 100 * place, len(text)) + "unreachable" * (stage in traps)
        code = f"(func $start {body})" if stage == "start" else wat.hook(stage, body)
        fields += [wat.data(100 * place, text), code]
    store = "(global.set $set (i64.const 1)) (drop (call $stable64_grow (i64.const 1)))"
    look = "(call $append_i64 (global.get $set)) (call $reply_i64 (call $stable64_size))"
    return wat.canister(*fields, wat.update("store", store, wat.REPLY), wat.query("look", look))


def test_upgrade_order(net):
    canister = net.deploy(narrator("old"))
    net.update(canister, "store")
    net.upgrade(canister, narrator("new"))
    net.upgrade(canister, narrator("last"), skip_pre_upgrade=True)
    assert texts(net, canister) == [
        *("old start", "old init"),
        *("old pre_upgrade", "new start", "new post_upgrade"),
        *("last start", "last post_upgrade"),
    ]
    assert wat.numbers(net.query(canister, "look")) == [0, 1]


@pytest.mark.parametrize("stage", ["pre_upgrade", "start", "post_upgrade"])
def test_upgrade_order_is_all_or_nothing(net, stage):
    canister = net.deploy(narrator("old", *{stage} & {"pre_upgrade"}))
    net.update(canister, "store")
    before = status(net, canister)
    with rejected("IC0502"):
        net.upgrade(canister, narrator("new", stage))
    after = status(net, canister)
    assert (after["module_hash"], after["version"]) == (before["module_hash"], before["version"])
    assert wat.numbers(net.query(canister, "look")) == [1, 1]


def test_upgrade_order_carries_certified_data_over(net, a, puppet_wasm):
    a.run(on("PreUpgrade", do.certify(b"from pre_upgrade")), REPLY)
    net.upgrade(a, puppet_wasm, [])
    assert a.certified_data() == b"from pre_upgrade"


@pytest.mark.parametrize("wasm64", [False, True])
def test_upgrade_with_open_calls_resolves_callbacks_in_the_new_table(net, b, wasm64):
    script = b.encode(hold(REPLY))

    def caller(answer, wasm64):
        return wat.canister(
            wat.data(100, bytes(b.id) + b"run" + script),
            f"(func $back (param iN) (call $reply_i64 (i64.const {answer})))",
            "(table funcref (elem $back))",
            wat.update(
                "go",
                wat.ic0("call_new", 100, 10, 110, 3),
                wat.ic0("call_data_append", 113, len(script)),
                "(drop (call $call_perform))",
            ),
            wasm64=wasm64,
        )

    canister = net.deploy(caller(1, wasm64=False))
    pending = in_flight(net, net.submit(canister, "go"))
    net.upgrade(canister, caller(2, wasm64))
    b.run(RELEASE, REPLY)
    assert wat.numbers(pending.result()) == [2]


def test_wasm_memory_persistence(net):
    fields = [
        wat.update("store", "(i64.store (iN.const 64) (i64.const 7))", wat.REPLY),
        wat.query("load", "(call $reply_i64 (i64.load (iN.const 64)))"),
    ]
    plain, persistent = wat.canister(*fields), wat.canister(*fields, KEEPS_HEAP)
    canister = net.deploy(persistent)
    net.update(canister, "store")

    def upgrade(wasm, option):
        install(net, canister, wasm, {"upgrade": {"wasm_memory_persistence": option}}).result()
        return wat.numbers(net.query(canister, "load"))

    with rejected("IC0504", "Missing upgrade option"):
        upgrade(persistent, None)
    with rejected("IC0504", "Invalid upgrade option"):
        upgrade(plain, "keep")
    assert upgrade(persistent, "keep") == [7]
    assert upgrade(plain, "replace") == [0]


def test_global_timer_fires_once_and_returns_its_previous_value(net, a):
    due = net.time_ns + 10 * SECOND
    handler = on("Timer", see("Time"), see("Caller"), do.set_timer(0))
    assert a.run(handler, do.set_timer(due + 1), do.set_timer(due), REPLY) == [0, due + 1]
    net.advance(100)
    assert a.journal()[2:] == [due, MANAGEMENT, 0]


def test_global_timer_is_disarmed_by_zero(net, a):
    due = net.time_ns + SECOND
    a.run(on("Timer", note("fired")), do.set_timer(due), do.set_timer(0), REPLY)
    net.advance(100)
    assert a.journal() == [0, due]


def test_global_timer_is_disarmed_by_an_upgrade_even_if_pre_upgrade_sets_it(net, a, puppet_wasm):
    a.run(on("PreUpgrade", do.set_timer(2**63)), REPLY)
    net.upgrade(a, puppet_wasm, [do.set_timer(2**62)])
    a.run(do.set_timer(0), REPLY)
    assert a.journal() == [0, 2**62]


def test_timer_and_failure_a_trap_leaves_it_disarmed(net, a):
    a.run(on("Timer", do.set_timer(1), trap("once")), do.set_timer(1), REPLY)
    net.advance(100)
    assert texts(net, a) == ["[TRAP]: once"]
    assert a.run(do.set_timer(0), REPLY) == [0]


def test_timer_and_failure_it_stays_armed_while_it_cannot_be_paid_for(net, a):
    a.run(on("Timer", do.say("fired")), do.set_timer(net.time_ns + SECOND), REPLY)
    freeze(net, a)
    net.advance(100)
    assert texts(net, a) == []
    thaw(net, a)
    net.settle()
    assert texts(net, a) == ["fired"]


def test_canister_version_rises_with_each_change_and_successful_message(net, a, b, puppet_wasm):
    def rise(action):
        before = status(net, a)["version"]
        action()
        net.settle()
        return status(net, a)["version"] - before

    assert status(net, a)["version"] == 1
    assert rise(lambda: a.run(REPLY)) == 1
    assert rise(lambda: a.run(call(b, REPLY, then=[REPLY]))) == 2
    assert rise(lambda: a.run(do.set_timer(1), REPLY)) == 2
    assert rise(lambda: a.submit(trap("no"))) == rise(lambda: a.read(REPLY)) == 0
    assert rise(lambda: configure(net, a)) == 1
    assert rise(lambda: net.upgrade(a, puppet_wasm, [])) == 1
    assert rise(lambda: net.management.stop_canister(about(a))) == 2
    assert rise(lambda: net.management.start_canister(about(a))) == 1
    assert rise(lambda: net.management.uninstall_code(about(a))) == 1


def test_version_in_upgrades_is_the_old_one_and_then_the_new(net, a, puppet_wasm):
    a.run(on("PreUpgrade", see("Version"), do.SAVE), REPLY)
    version = status(net, a)["version"]
    net.upgrade(a, puppet_wasm, [do.RESTORE, see("Version")])
    assert a.journal() == [version, version + 1]


def test_version_in_upgrades_and_other_requests_must_be_the_senders_own(net, a, b):
    configure(net, b, controllers=[a.id])

    def claim(version):
        request = about(b, settings={}, sender_canister_version=version)
        return a.run(do.manage("update_settings", request, then=[REPLY]))

    assert claim(1) == [b"DIDL\0\0"]
    text = (
        "IC0504: Management canister call payload includes sender canister version 1 that does "
        "not match the actual sender canister version 3."
    )
    assert claim(1) == [Rejected(5, text)]


def test_on_low_wasm_memory_runs_once_each_time_that_memory_becomes_low(net, a):
    a.run(on("LowMemory", note("low")), REPLY)
    limit = heap(net, a) + 100 * PAGE
    configure(net, a, wasm_memory_limit=limit, wasm_memory_threshold=50 * PAGE)

    def grow(pages):
        a.run(do.grow_heap(pages), REPLY)
        net.settle()
        return a.journal()

    assert grow(50) == []
    assert grow(1) == ["low"]
    assert grow(1) == ["low"]
    configure(net, a, wasm_memory_threshold=40 * PAGE)
    assert grow(0) == ["low"]
    assert grow(9) == ["low", "low"]


def test_on_low_wasm_memory_waits_while_the_canister_is_frozen(net, a):
    a.run(on("LowMemory", do.say("low")), REPLY)
    freeze(net, a)
    configure(net, a, wasm_memory_limit=0, wasm_memory_threshold=2**32)
    net.tick(3)
    assert texts(net, a) == []
    thaw(net, a)
    net.settle()
    assert texts(net, a) == ["low"]


def test_wasm_memory_limit_binds_updates_and_post_upgrade(net, a, puppet_wasm):
    configure(net, a, wasm_memory_limit=heap(net, a) + 10 * PAGE)
    with rejected("IC0539"):
        a.run(do.grow_heap(11), REPLY)
    with rejected("IC0539"):
        net.upgrade(a, puppet_wasm, [do.grow_heap(20)])
    with rejected("IC0539"):
        install(net, a, puppet_wasm, "reinstall", a.encode(do.grow_heap(20))).result()
    assert a.run(do.grow_heap(10), REPLY) == []


def test_wasm_memory_limit_spares_queries_callbacks_timers_and_pre_upgrade(net, a, b, puppet_wasm):
    size, grow = heap(net, a), do.grow_heap(20)
    configure(net, a, wasm_memory_limit=size + 10 * PAGE)
    assert a.read(grow, REPLY) == []
    hooks = on("Timer", grow), on("PreUpgrade", grow), do.set_timer(1)
    a.run(*hooks, call(b, REPLY, then=[grow, REPLY]))
    net.settle()
    assert heap(net, a) == size + 40 * PAGE
    with rejected("IC0539"):
        a.run(REPLY)
    net.upgrade(a, puppet_wasm, [])
    assert a.run(REPLY) == []


def test_memory_allocation_is_no_ceiling(net, a):
    configure(net, a, memory_allocation=MIB)
    a.run(do.grow_stable(1_000), REPLY)
    assert status(net, a)["memory_metrics"]["stable_memory_size"] == 1_000 * PAGE
