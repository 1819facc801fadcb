"""The rules of messages and calls that are easy to get wrong. Each test is named for its rule."""

from cannery import Principal
from support import puppet as do
from support import wat
from support.puppet import RELEASE, REPLY, NotSent, Rejected, call, hold, note, see, trap
from support.shorthand import OWNER, SECOND, B, T, about, freeze, in_flight, rejected, texts, thaw


def test_trap_undoes_the_message_but_not_its_fee_or_its_log(net, a, b, c):
    b.run(do.certify(b"before"), REPLY)
    balance = net.balance(b)
    script = [note("lost"), do.grow_stable(1), do.accept(T), do.certify(b"after")]
    script += [do.set_timer(2**63), call(c, note("lost")), do.say("kept"), REPLY, trap("no")]

    [answer, refund] = a.run(call(b, *script, cycles=T, then=[see("Refunded"), REPLY]))

    assert (answer.code, refund) == (5, T)
    assert 0 < balance - net.balance(b) < B
    assert b.journal() == c.journal() == []
    assert texts(net, b) == ["kept", "[TRAP]: no"]
    assert b.run(do.set_timer(0), REPLY) == [0]
    assert b.certified_data() == b"before"
    assert net.management.canister_status(about(b))["memory_metrics"]["stable_memory_size"] == 0


def test_trap_keeps_the_earlier_messages_of_the_call(a, b):
    with rejected("IC0503", "late"):
        a.run(note("early"), call(b, note("served"), REPLY, then=[note("lost"), trap("late")]))
    assert (a.journal(), b.journal()) == (["early"], ["served"])


def test_trap_with_calls_pending_leaves_a_later_callback_to_reply(net, a, b, c):
    slow = call(c, hold(REPLY), then=[note("slow"), REPLY])
    pending = in_flight(net, a.submit(call(b, REPLY, then=[trap("quick")]), slow))
    assert texts(net, a) == ["[TRAP]: quick"]
    c.run(RELEASE, REPLY)
    assert do.notes(pending.result()) == [[], "slow"]


def test_cleanup_runs_on_the_rolled_back_state_and_the_error_stands(a, b):
    with rejected("IC0503", "'first'"):
        a.run(call(b, do.reject("no"), then=[trap("first")], cleanup=[see("RejectCode")]))
    assert a.journal() == [4]


def test_cleanup_does_not_run_after_a_callback_that_succeeded(a, b):
    a.run(call(b, REPLY, then=[REPLY], cleanup=[note("cleanup")]))
    assert a.journal() == [[]]


def test_cleanup_can_neither_reply_nor_call(a, b):
    for forbidden in REPLY, call(b, note("called")):
        with rejected("IC0503", "\n\ncall_on_cleanup also failed:\n\n"):
            a.run(call(b, REPLY, then=[trap("first")], cleanup=[note("lost"), forbidden]))
    assert a.journal() == b.journal() == []


def test_cleanup_budget_is_a_twentieth_of_the_limit(a, b):
    cleanup = [do.work(2 * B - 10**7), note("cleaned")]
    with rejected("IC0522") as caught:
        a.run(call(b, REPLY, then=[do.work(39 * B)], cleanup=cleanup))
    assert a.journal() == ["cleaned"]
    assert caught.value.trace.executions[1].instructions == 38 * B


def test_cleanup_budget_includes_what_the_callback_left(a, b):
    with rejected("IC0503"):
        a.run(call(b, REPLY, then=[trap("early")], cleanup=[do.work(3 * B), note("cleaned")]))
    assert a.journal() == ["cleaned"]


def test_refunds_travel_with_the_response_and_leave_nothing_to_accept(net, a, b):
    later = call(a, then=[see("Available"), do.accept(1)])
    script = [see("Available"), do.accept(300), REPLY, later]
    assert a.run(call(b, *script, cycles=1000, then=[see("Refunded"), REPLY])) == [[1000, 300], 700]
    net.settle()
    assert b.journal()[-2:] == [0, 0]


def test_refunds_survive_a_trap_in_the_callback(net, a, b):
    balance = net.balance(a)
    with rejected("IC0503"):
        a.run(call(b, REPLY, cycles=10 * T, then=[trap("no")]))
    assert 0 < balance - net.balance(a) < B


def test_refunds_survive_an_uninstall(net, a, b):
    balance = net.balance(a)
    in_flight(net, a.submit(call(b, hold(REPLY), cycles=10 * T)))
    net.management.uninstall_code(about(a))
    b.run(RELEASE, REPLY)
    net.settle()
    assert 0 < balance - net.balance(a) < B


def test_visible_balance_excludes_prepayments(net, a, b):
    balance = net.balance(a)
    pending = a.submit(see("Balance"), call(b, method="x", arg=9), see("Balance"), REPLY)
    before, after = do.notes(pending.result())
    ingress = 1_200_000 + 2_000 * (300 + len("run") + len(pending.trace.arg))
    assert before == balance - ingress - 40_005_000_000
    assert before - after == 42_102_412_000 + 1_000 * (len("x") + 9)


def test_frozen_canister_refuses_calls_but_runs_its_callbacks(net, a, b, c):
    pending = in_flight(net, a.submit(call(b, hold(REPLY), then=[note("ran"), REPLY])))
    freeze(net, a)
    text = f"IC0207: Canister {a.id} is out of cycles"
    assert c.run(call(a, REPLY, then=[REPLY])) == [Rejected(2, text)]
    b.run(RELEASE, REPLY)
    assert do.notes(pending.result()) == [[], "ran"]
    thaw(net, a)
    assert a.run(REPLY) == []


def test_call_perform_returns_2_and_gives_the_cycles_back(a, b):
    [liquid] = a.run(see("LiquidBalance"), REPLY)
    attempt = call(b, note("ran"), cycles=liquid - B, then=[note("called back")])
    before, failure, after = a.run(see("Balance"), attempt, see("Balance"), REPLY)
    assert (failure, after) == (NotSent(2), before)
    assert (a.journal()[-1], b.journal()) == (after, [])


def test_call_perform_is_not_reached_when_more_than_the_liquid_balance_is_attached(a, b):
    [liquid] = a.run(see("LiquidBalance"), REPLY)
    with rejected(5, "out of cycles"):
        a.run(call(b, cycles=liquid + 1), REPLY)


def test_bounded_wait_is_capped_refunds_nothing_and_hears_no_late_reply(net, a, b):
    slow = call(b, note("ran"), hold(REPLY), cycles=T, timeout=10**6, then=[see("Refunded"), REPLY])
    pending = in_flight(net, a.submit(slow))
    net.advance(298)
    assert not pending.done
    net.advance(4)
    expected = [Rejected(6, "Call deadline has expired."), 0]
    assert do.notes(pending.result()) == expected
    b.run(RELEASE, REPLY)
    net.settle()
    assert (a.journal(), b.journal()) == (expected, ["ran"])


def test_late_refunds_are_lost(net, a, b):
    """The specification allows this. Newer replicas may credit them, by rules not published."""
    balance = net.balance(a) + net.balance(b)
    with rejected("IC0506"):
        a.run(call(b, hold(REPLY), cycles=10 * T, timeout=1))
    b.run(RELEASE, REPLY)
    net.settle()
    assert 10 * T < balance - net.balance(a) - net.balance(b) < 10 * T + 10 * B


def test_msg_deadline_is_zero_but_in_updates_called_with_a_bounded_wait(net, a, b):
    def deadline(**options):
        [[seen]] = a.run(call(b, see("Deadline"), REPLY, then=[REPLY], **options))
        return seen

    assert b.run(see("Deadline"), REPLY) == b.read(see("Deadline"), REPLY) == [0]
    assert deadline() == deadline(method="read", timeout=10) == 0
    assert abs(deadline(timeout=10) - (net.time_ns + 10 * SECOND)) <= SECOND


def test_ordering_of_requests_between_two_canisters(net, a, b):
    calls = [call(b, note(str(n)), REPLY, timeout=60 if n % 3 else None) for n in range(50)]
    a.run(*calls, REPLY)
    net.settle()
    assert b.journal() == [str(n) for n in range(50)]


def test_data_certificate_is_only_in_the_query_that_a_user_addresses(a, b):
    look = see("Certificate")
    assert a.read(look, REPLY) != [None]
    assert a.run(look, REPLY) == do.notes(a.handle.read.submit([look, REPLY]).result()) == [None]
    own, nested, later = a.compose(look, call(b, look, REPLY, method="read", then=[look, REPLY]))
    assert (type(own), nested, later) == (bytes, [None], None)


def test_replicated_query_drops_memory_but_keeps_cycles_logs_and_version(net, a, b):
    balance, [version] = net.balance(b), b.read(see("Version"), REPLY)
    script = [see("Replicated"), do.accept(3 * T), do.burn_cycles(T), do.say("kept"), REPLY]
    assert a.run(call(b, *script, method="read", cycles=5 * T, then=[REPLY])) == [[1, 3 * T, T]]
    assert b.journal() == []
    assert 5_000_000 < balance + 2 * T - net.balance(b) < B
    assert texts(net, b) == ["kept"]
    assert b.read(see("Version"), see("Replicated"), REPLY) == [version + 1, 0]


def test_query_cache_key_has_the_caller_and_the_argument(net, a):
    for caller in OWNER, Principal.named("other"), OWNER:
        with net.caller(caller):
            assert a.read(see("Caller"), REPLY) == [caller]
            assert a.read(note(str(caller)), REPLY) == [str(caller)]


def test_query_cache_validity_ends_with_any_change_that_the_query_could_see(net, a, b):
    def look():
        journal = call(b, method="journal", then=[REPLY])
        return a.compose(see("Time"), see("Balance"), journal)

    time, balance, _ = look()
    net.management.provisional_top_up_canister(about(a, amount=1))
    assert look()[1] == balance + 1
    b.run(note("new"), REPLY)
    assert look()[2] == ["new"]
    assert look()[0] == net.time_ns > time


def test_query_cache_contents_have_no_passing_error_or_management_answer(net, a):
    status = do.manage("canister_status", about(a), then=[REPLY])
    before = a.compose(status)
    freeze(net, a)
    with rejected("IC0207", "because it's frozen"):
        a.compose(status)
    thaw(net, a)
    after = a.compose(status)
    assert type(after[0]) is bytes
    assert after != before


def test_nan_results_are_canonical(net):
    payload = "(f64.reinterpret_i64 (call $arg (iN.const 0)))"
    total = f"(call $reply_i64 (i64.reinterpret_f64 (f64.add {payload} (f64.const 1))))"
    adder = net.deploy(wat.canister(wat.update("add", total)))
    reply = net.update(adder, "add", wat.words(0xFFF8_0000_DEAD_BEEF))
    assert wat.numbers(reply) == [0x7FF8_0000_0000_0000]


def test_inspect_message_sees_only_updates_from_users(net, a, b):
    a.run(do.on("Inspect", note("unkept")), REPLY)
    balance = net.balance(a)
    with rejected("IC0406", "Canister rejected the message"):
        a.run(REPLY)
    assert net.balance(a) == balance
    assert a.journal() == []
    assert b.run(call(a, REPLY, then=[REPLY])) == [[]]
    assert net.management.start_canister(about(a)) is None


def test_inspect_message_traps_when_it_accepts_twice(a):
    a.run(do.on("Inspect", do.ACCEPT_MESSAGE, do.ACCEPT_MESSAGE), REPLY)
    with rejected("IC0504", "already called"):
        a.run(REPLY)


def test_time_stands_still_in_a_message_and_never_goes_back(net, a):
    later = do.manage("raw_rand", then=[see("Time"), REPLY])
    start, end, _, callback = a.run(see("Time"), do.work(5 * B), see("Time"), later)
    assert start == end < callback == net.time_ns


def test_debug_print_never_traps(net):
    printer = net.deploy(wat.canister(wat.update("go", wat.ic0("debug_print", -1, 9), wat.REPLY)))
    assert net.update(printer, "go") == b""
    assert texts(net, printer) == ["(debug_print message out of memory bounds)"]
