"""Calls between canisters: what a caller hears, the queues, and how many rounds it all takes."""

import pytest

from support import puppet as do
from support import wat
from support.puppet import RELEASE, REPLY, NotSent, Rejected, call, hold, note, repeat, see, trap
from support.shorthand import (
    ABSENT,
    GIB,
    MIB,
    UNROUTABLE,
    B,
    T,
    about,
    configure,
    create,
    in_flight,
    rejected,
    rounds_until,
    status,
    texts,
)


def hear(caller, callee, *script, **options):
    """The answer to one call, having checked that the cycles sent with it came back."""
    then = [see("Refunded"), REPLY]
    answer, refund = caller.run(call(callee, *script, cycles=T, then=then, **options))
    assert refund == T
    return answer


def test_the_callee_sees_its_caller_and_keeps_what_it_accepts(net, a, b):
    before = net.balance(a), net.balance(b)
    script = [see("Caller"), do.accept(2 * T), REPLY]
    assert a.run(call(b, *script, cycles=5 * T, then=[REPLY])) == [[a.id, 2 * T]]
    assert 0 < before[0] - 2 * T - net.balance(a) < B
    assert 0 < before[1] + 2 * T - net.balance(b) < B


def test_a_reject_reaches_the_caller_as_it_was_written(a, b):
    assert hear(a, b, do.reject("nö")) == Rejected(4, "nö")
    with rejected("IC0406") as caught:
        a.run(do.reject("nö"))
    assert caught.value.message == "nö"


def test_a_trap_has_its_code_in_the_text_only_for_a_canister(a, b):
    with rejected("IC0503") as caught:
        b.run(trap("no"))
    text = f"Error from Canister {b.id}: Canister called `ic0.trap` with message: 'no'"
    assert caught.value.message.startswith(text)
    assert hear(a, b, trap("no")) == Rejected(5, f"IC0503: {caught.value.message}")


def test_an_error_is_shortened_to_8_kib_but_a_reject_is_not(a, b):
    assert len(hear(a, b, trap("x" * 10_000)).message) <= len("IC0503: ") + 8_192
    assert hear(a, b, do.reject("x" * 10_000)).message == "x" * 10_000


def test_silence_is_a_reject(a, b):
    assert hear(a, b) == Rejected(5, "No response")
    with rejected("IC0506", f"Canister {a.id} did not reply to the call"):
        a.run()


def test_calls_that_cannot_be_delivered(net, a, b):
    assert hear(a, ABSENT) == Rejected(3, f"Canister {ABSENT} not found")
    assert hear(a, UNROUTABLE) == Rejected(3, f"No route to canister {UNROUTABLE}")
    net.management.stop_canister(about(b))
    assert hear(a, b) == Rejected(5, f"Canister {b.id} is stopped")
    with rejected("IC0508", f"Canister {b.id} is stopped"):
        b.run()
    with rejected("IC0301", f"Canister {ABSENT} not found"):
        net.update(ABSENT, "run")


def test_calls_that_cannot_be_executed(net, a, b):
    code, text = hear(a, b, method="absent")
    assert code == 5
    assert text.startswith(
        f"IC0536: Error from Canister {b.id}: Canister has no update method 'absent'."
    )
    code, text = hear(a, create(net))
    assert (code, text[:8]) == (5, "IC0537: ")
    assert "the canister contains no Wasm module." in text
    text = "IC0527: Composite query cannot be called in replicated mode"
    assert hear(a, b, method="compose") == Rejected(5, text)


def test_a_second_reply_traps_in_the_same_message_and_in_a_later_one(net, a, b):
    with rejected("IC0504", "already replied"):
        a.run(REPLY, REPLY)
    assert a.run(REPLY, call(b, REPLY, then=[note("lost"), REPLY])) == []
    net.settle()
    assert a.journal() == []


def test_the_last_callbacks_silence_hides_an_earlier_trap(a, b):
    with rejected("IC0506"):
        a.run(call(b, REPLY, then=[trap("hidden")]), call(b, REPLY))


def test_a_self_call_is_a_message_of_its_own(a):
    inner = call(a, see("Caller"), REPLY, then=[note("callback"), REPLY])
    assert a.run(inner, note("outer")) == ["outer", a.id, [a.id], "callback"]


def test_a_one_way_call_is_delivered_and_its_refund_comes_back(net, a, b):
    balance = net.balance(a)
    assert a.run(call(b, note("told"), REPLY, cycles=10 * T, then=None), REPLY) == []
    net.settle()
    assert (a.journal(), b.journal()) == ([], ["told"])
    assert 0 < balance - net.balance(a) < B
    assert net.management.stop_canister(about(a)) is None


def test_each_pair_of_canisters_has_its_own_500_slots(net, a, b, c):
    others = call(c, REPLY), call(a, REPLY)
    assert a.run(repeat(501, call(b, REPLY)), *others, REPLY) == [NotSent(2)]
    net.settle()
    assert a.journal().count([]) == 502


def test_a_slot_is_taken_until_the_response_has_been_handled(net, a, b):
    a.run(repeat(500, call(b, hold(REPLY))), REPLY)
    net.tick(2)
    assert a.run(call(b, REPLY), REPLY) == [NotSent(2)]
    b.run(RELEASE, REPLY)
    net.settle()
    assert a.run(call(b, REPLY, then=[REPLY])) == [[]]


def test_a_callee_still_serving_500_calls_that_timed_out_has_a_full_queue(net, a, b, c):
    a.run(repeat(500, call(b, hold(REPLY), timeout=5)), REPLY)
    net.advance(7)
    assert set(a.journal()) == {Rejected(6, "Call deadline has expired.")}
    assert hear(a, b, REPLY) == Rejected(2, f"Canister {b.id} input queue is full")
    assert hear(c, b, REPLY) == []


def test_a_bounded_wait_that_is_answered_in_time_has_its_refund_and_no_timeout(net, a, b):
    assert hear(a, b, REPLY, timeout=5) == []
    net.advance(60)
    assert a.journal() == [[], T]


def test_a_request_never_starts_after_its_deadline(net, a, b):
    b.submit(do.work(9 * B))
    pending = a.submit(call(b, note("ran"), REPLY, timeout=1, then=[REPLY]))
    net.advance(10)
    assert do.notes(pending.result()) == [Rejected(6, "Call deadline has expired.")]
    assert b.journal() == []


def test_a_late_response_to_a_deleted_caller_does_no_harm(net, a, b):
    a.run(call(b, hold(REPLY), timeout=1, cycles=T), REPLY)
    net.management.stop_canister(about(a))
    net.management.delete_canister(about(a))
    b.run(RELEASE, REPLY)
    net.settle()
    assert b.run(REPLY) == []


def test_a_late_response_is_not_taken_for_one_to_a_new_canister_of_the_same_id(
    net, b, c, puppet_wasm
):
    def incarnate():
        net.management.provisional_create_canister_with_cycles({"specified_id": ABSENT})
        request = about(ABSENT, mode="install", wasm_module=puppet_wasm, arg=b.encode())
        net.management.install_code(request)
        return do.Puppet(net.canister(ABSENT))

    incarnate().run(call(b, hold(note("late"), REPLY), timeout=1), REPLY)
    net.management.stop_canister(about(ABSENT))
    net.management.delete_canister(about(ABSENT))
    pending = in_flight(net, incarnate().submit(call(c, hold(note("own"), REPLY), then=[REPLY])))
    b.run(RELEASE, REPLY)
    net.tick(5)
    c.run(RELEASE, REPLY)
    assert do.notes(pending.result()) == [["own"]]


def test_a_request_within_a_subnet_may_take_10_mib(a, b):
    assert hear(a, b, method="absent", arg=10 * MIB - len("absent")).message.startswith("IC0536")
    with rejected("IC0504", "exceed"):
        a.run(call(b, arg=10 * MIB + 1))


@pytest.mark.parametrize(("mode", "limit"), [("update", 2 * MIB), ("query", 3 * MIB)])
def test_the_size_of_a_reply_is_limited(net, a, mode, limit):
    send = getattr(net, mode)
    assert len(send(a, "read", a.encode(do.reply_bytes(limit)))) == limit
    with rejected("IC0504", str(limit)):
        send(a, "read", a.encode(do.reply_bytes(limit + 1)))


def test_a_chain_of_calls_within_a_subnet_takes_one_round(net, a, b, c):
    chain = call(b, call(c, call(a, REPLY, then=[REPLY]), then=[REPLY]), then=[REPLY])
    assert rounds_until(net, a.submit(chain)) == 1


def test_the_management_canister_and_missing_callees_are_reached_through_the_stream(net, a):
    assert rounds_until(net, a.submit(do.manage("raw_rand", then=[REPLY]))) == 3
    assert rounds_until(net, a.submit(call(ABSENT, then=[REPLY]))) == 2


def test_senders_take_turns(net, a, b, c):
    for sender, name in (a, "a"), (b, "b"):
        sender.submit(repeat(3, call(c, note(name), REPLY)))
    net.settle()
    assert "".join(c.journal()) == "ababab"


def test_a_minimum_of_attached_cycles_binds_other_canisters_only(net, a, b):
    configure(net, b, minimum_incoming_canister_call_cycles=T + 1)
    before = net.balance(b), status(net, b)["version"]
    assert hear(a, b, REPLY).code == 5
    assert (net.balance(b), status(net, b)["version"]) == before
    assert a.run(call(b, REPLY, cycles=T + 1, then=[REPLY])) == [[]]
    assert hear(b, b, REPLY) == []


def test_counter_1_adds_up_a_calls_messages_and_leaves_out_its_callees(a, b):
    counters = [see("Counter", 0), see("Counter", 1)]
    later = call(b, do.work(B), REPLY, then=[*counters, REPLY])
    pending = a.submit(do.work(10**8), *counters, later)
    first_0, first_1, _, second_0, second_1 = do.notes(pending.result())
    method = pending.trace.executions[0].instructions
    assert 10**8 < first_0 < first_1 < method
    assert second_0 < second_1 - method < pending.trace.executions[1].instructions < 10**7


def test_cleanup_sees_the_refund_in_the_balance(net, a, b):
    balance = net.balance(a)
    with rejected("IC0503"):
        a.run(call(b, REPLY, cycles=10 * T, then=[trap("no")], cleanup=[see("Balance")]))
    assert 40 * B < balance - a.journal()[0] < 41 * B
    assert texts(net, a) == ["[TRAP]: no"]


@pytest.mark.parametrize("bounded", [False, True])
def test_only_unbounded_waits_reserve_the_subnets_message_memory(net, bounded):
    """It calls 8,000 principals, and replies with how many calls were not sent."""
    body = f"""(local $n i64) (local $failed i64)
        (loop $next
          (i64.store (iN.const 64) (local.tee $n (i64.add (local.get $n) (i64.const 1))))
          {wat.ic0("call_new", 64, 8, 0, 0, -1, 0, -1, 0)}
          {wat.ic0("call_with_best_effort_response", 10) * bounded}
          (if (call $call_perform)
            (then (local.set $failed (i64.add (local.get $failed) (i64.const 1)))))
          (br_if $next (i64.lt_u (local.get $n) (i64.const 8000))))
        (call $reply_i64 (local.get $failed))"""
    flooder = net.deploy(wat.canister(wat.update("flood", body)), cycles=10**18)
    [failed] = wat.numbers(net.update(flooder, "flood"))
    assert failed == 0 if bounded else 0 < 8_000 - failed <= 15 * GIB // (2 * MIB)
