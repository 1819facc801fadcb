"""`call.trace`, and the totals on a call."""

from support import puppet as do
from support.puppet import MANAGEMENT, RELEASE, REPLY, call, hold, say, trap
from support.shorthand import ABSENT, OWNER, T, in_flight, rejected


def shape(trace):
    return trace.caller, trace.canister, trace.method, [shape(made) for made in trace.calls]


def test_a_trace_is_the_tree_of_calls_in_the_order_they_were_made(a, b, c):
    deep = call(b, call(c, REPLY, method="read", then=[REPLY]), then=[do.manage("raw_rand")])
    done = a.handle.run.call([deep, call(ABSENT)])
    assert shape(done.trace) == (
        *(OWNER, a.id, "run"),
        [
            (a.id, b.id, "run", [(b.id, c.id, "read", [])]),
            (a.id, ABSENT, "run", []),
            (a.id, MANAGEMENT, "raw_rand", []),
        ],
    )


def test_a_trace_has_each_calls_cycles_prints_and_answer(a, b):
    arg = b.encode(say("hello"), do.accept(T), do.reject("no"))
    [made] = a.handle.run.call([call(b, arg=arg, cycles=3 * T, then=[REPLY])]).trace.calls
    assert (made.attached, made.refund, made.prints) == (3 * T, 2 * T, ["hello"])
    assert (made.arg, made.reply) == (arg, None)
    assert (made.reject.code, made.reject.message) == (4, "no")


def test_a_reject_carries_the_trace_with_what_failed_in_it(a, b):
    with rejected("IC0503") as caught:
        a.run(call(b, REPLY, then=[say("last words"), trap("no")], cleanup=[]))
    trace = caught.value.trace
    executions = [(it.kind, it.failed) for it in trace.executions]
    assert executions == [("update", False), ("reply callback", True), ("cleanup", False)]
    assert "last words" in trace.prints


def test_the_totals_add_up_to_the_change_in_balances(net, a, b, c):
    before = sum(map(net.balance, (a, b, c)))
    inner = call(c, do.accept(T), trap("no"), cycles=T, then=[REPLY])
    done = a.handle.run.call([call(b, do.accept(T), inner, cycles=2 * T, then=[REPLY])])
    calls = list(done.trace.walk())
    assert (
        done.cycles == sum(it.cycles for it in calls) == before - sum(map(net.balance, (a, b, c)))
    )
    assert done.instructions == sum(run.instructions for it in calls for run in it.executions)


def test_calls_in_flight_together_have_their_own_traces(net, a, b, c):
    first, second = a.submit(call(b, REPLY, then=[REPLY])), a.submit(call(c, REPLY, then=[REPLY]))
    net.settle()
    assert [it.canister for it in first.trace.walk()] == [a.id, b.id]
    assert [it.canister for it in second.trace.walk()] == [a.id, c.id]


def test_a_trace_shows_what_a_call_is_waiting_for_and_grows_after_the_reply(net, a, b):
    pending = in_flight(net, b.submit(hold(REPLY)))
    early = a.handle.run.call([REPLY, call(b, hold(REPLY))])
    assert "unanswered" in repr(pending.trace)
    assert early.trace.calls[0].reply is None
    b.run(RELEASE, REPLY)
    net.settle()
    assert early.trace.calls[0].reply is not None
