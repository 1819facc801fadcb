"""`call.trace`, and the totals on a call."""

import json
import pickle
import re
from html.parser import HTMLParser
from itertools import pairwise

import pytest

from cannery import CandidError, Network, Subnet
from support import puppet as do
from support import wat
from support.penpal import Penpal
from support.puppet import MANAGEMENT, RELEASE, REPLY, call, hold, say, trap
from support.shorthand import ABSENT, ALICE, MIB, OWNER, PAGE, B, T, in_flight, rejected
from support.tally import tally
from support.wat import canister, update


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


def story(trace):
    """The tree as it prints, without the figures down its side or after its executions."""
    header, *lines = str(trace).splitlines()
    return [
        re.sub(r", \d+ pages? changed.*|, \d+% page.*", "", it[len(header) + 2 :]) for it in lines
    ]


@pytest.fixture
def shop_and_ledger(write):
    net = Network([Subnet(), Subnet()])
    shop = net.deploy(write("shop.wasm", tally()))
    return net, shop, net.deploy(write("ledger.wasm", tally()), subnet=1)


def test_a_trace_prints_as_a_tree_with_names_and_values(shop_and_ledger):
    net, shop, ledger = shop_and_ledger
    with net.caller(ALICE):
        done = shop.relay.call(ledger.id, "refuse")
    assert story(done.trace) == [
        f'shop.relay(principal "{ledger.id}", "refuse") from alice',
        "├─ ● update committed",
        "├─ ledger.refuse()",
        "│  ├─ ● update committed",
        "│  └─ ← rejected CANISTER_REJECT IC0406",
        "│       no thanks",
        "├─ ● reject callback committed",
        "└─ ← ()",
    ]
    header, top, *_ = (it.split() for it in str(done.trace).splitlines())
    assert header == ["subnet", "height", "instructions", "cycles"]
    assert top[:4] == [
        "0",
        str(done.trace.made.height),
        f"{done.instructions:,}",
        f"{done.cycles:,}",
    ]


def test_a_trace_has_python_values(shop_and_ledger):
    _, shop, ledger = shop_and_ledger
    trace = shop.relay.call(ledger.id, "total").trace
    [made] = trace.find("total")
    assert (trace.args, trace.result()) == ((ledger.id, "total"), None)
    assert (made.args, made.result()) == ((), 0)
    assert (shop.add.call(7).trace.args, shop.add.call(1).trace.result()) == ((7,), 8)
    assert (trace.find(canister=ledger), trace.find("relay", canister=ledger)) == ([made], [])
    with rejected("IC0406", "no thanks"):
        shop.refuse.call().trace.result()
    with pytest.raises(CandidError, match="no Candid for 'missing'"):
        _ = shop.relay.call(ledger.id, "missing").trace.calls[0].args


def test_a_trace_says_where_and_when_each_thing_happened(shop_and_ledger):
    net, shop, ledger = shop_and_ledger
    height = net.height
    done = shop.relay.call(ledger.id, "add")
    trace, [made] = done.trace, done.trace.calls
    assert (trace.subnet, made.made.subnet, made.subnet) == (0, 0, 1)
    # A round for the method, one on the other subnet, and one for the callback.
    assert [it.at.height - height for it in trace.executions] == [1, 3]
    assert (trace.made.height, trace.answered.height) == (height + 1, net.height)
    assert (trace.total_instructions, trace.total_cycles) == (done.instructions, done.cycles)


def test_executions_are_the_commit_points(a, b, c):
    after = [say("second"), call(c, REPLY), trap("no")]
    trace = a.handle.run.call([say("first"), call(b, REPLY, method="read", then=after)]).trace
    first, second = trace.executions
    assert [(it.committed, it.prints) for it in (first, second)] == [
        (True, ["first"]),
        (False, ["second"]),
    ]
    assert ([it.canister for it in first.calls], second.calls) == ([b.id], [])
    assert (first.trap, "'no'" in second.trap) == (None, True)
    [read] = trace.calls[0].executions
    assert (read.failed, read.committed) == (False, False)


def test_calls_are_drawn_after_the_execution_that_made_them(a, b, c):
    trace = a.handle.run.call([call(b, REPLY, then=[call(c, REPLY, then=[REPLY])])]).trace
    assert [[it.canister for it in run.calls] for run in trace.executions] == [[b.id], [c.id], []]
    starts = [it[3:8] for it in story(trace) if it.startswith("├─")]
    assert starts == ["● upd", f"{b.id!s:.5}", "● rep", f"{c.id!s:.5}", "● rep"]


def test_a_backtrace_is_there_even_for_a_caller_who_may_not_see_it():
    net = Network()
    broken = net.deploy(canister("(func $inner unreachable)", update("go", "(call $inner)")))
    with net.caller(ALICE), rejected("IC0502") as caught:
        net.update(broken, "go")
    [run] = caught.value.trace.executions
    assert ("inner" in caught.value.message, run.backtrace[0]) == (False, "inner")
    assert story(caught.value.trace)[1:4] == [
        "├─ ✗ update failed, rolled back",
        "│    Canister trapped: unreachable",
        "│      at inner",
    ]


def test_an_execution_counts_its_pages_and_rounds():
    net = Network()
    stores = (f"(i32.store (i32.const {at}) (i32.const 1))" for at in (0, 8, 2 * 4096, PAGE))
    load = f"(drop (i32.load (i32.const {2 * PAGE})))"
    writer = net.deploy(canister(update("go", *stores, load, wat.REPLY), pages=3))
    done = net.submit(writer, "go")
    done.result()
    assert done.trace.executions[0].pages[:3] == (3, 2, 3)
    assert "3 pages changed" in str(done.trace)

    slow = Penpal.deploy(net, 0).work(1, 5 * B)
    slow.result()
    assert slow.trace.executions[0].rounds == 3  # of 2 billion instructions each
    assert "over 3 rounds" in str(slow.trace)


def test_canisters_that_share_a_name_are_told_apart(write):
    net, module = Network(), write("kv.wasm", tally())
    first, second = net.deploy(module), net.deploy(module)
    shown = str(first.relay.call(second.id, "total").trace)
    assert f"kv@{first.id!s:.5}.relay" in shown
    assert f"kv@{second.id!s:.5}.total" in shown


def test_a_very_deep_tree_is_drawn_in_lines_of_bounded_length():
    net = Network()
    # Its argument is the ids of the canisters that are yet to be called.
    pass_on = f"""(if (i32.eqz (call $msg_arg_data_size)) (then {wat.REPLY} (return)))
        (call $msg_arg_data_copy (i32.const 8) (i32.const 0) (call $msg_arg_data_size))
        {wat.ic0("call_new", 8, 10, 0, 2)}
        (call $call_data_append (i32.const 18) (i32.sub (call $msg_arg_data_size) (i32.const 10)))
        (drop (call $call_perform))"""
    done = f"(table funcref (elem $done)) (func $done (param i32) {wat.REPLY})"
    ring = [net.deploy(canister(done, wat.data(0, "go"), update("go", pass_on))) for _ in range(3)]
    deep = net.submit(ring[-1], "go", b"".join(bytes(it.id) for it in ring) * 400)
    deep.result()
    lines = str(deep.trace).splitlines()
    assert any(it.endswith("at depth 1,200") for it in lines)
    assert max(map(len, lines)) < 600
    assert len(json.loads(json.dumps(deep.trace.to_json()))["calls"]) == 1201
    assert "more lines, which print() shows" in deep.trace._repr_html_()


def test_a_trace_outlives_its_network_and_can_be_pickled(shop_and_ledger):
    net, shop, ledger = shop_and_ledger
    trace = shop.relay.call(ledger.id, "total").trace
    copy = pickle.loads(pickle.dumps(trace))
    net.close()
    assert "ledger.total()" in str(trace)
    assert f"{ledger.id}.total()" in str(copy)


HOSTILE = '\x1b[2J\r<img src=x onerror="alert(1)">\u202e\n└─ ← forged\x9b'


def test_what_canisters_say_stays_text(a, b, tmp_path):
    odd = call(b, method=HOSTILE, arg=b"\xff\x00", then=[trap(HOSTILE)])
    trace = a.handle.run.call([say(HOSTILE), call(b, do.reject(HOSTILE)), odd]).trace
    text, page = str(trace), trace._repr_html_()

    assert all(it.isprintable() for it in text.split("\n"))
    assert text.count(r"\x1b[2J\r<img") >= 4
    assert "(0xff00)" in text
    assert [it for it in story(trace) if it.startswith("└─")] == [story(trace)[-1]]

    tags, content, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), content.append
    parser.feed(page)
    assert (tags, "".join(content)) == ({"pre", "span"}, text)

    trace.export_perfetto(tmp_path / "trace.json")
    assert r"\u001b" not in (tmp_path / "trace.json").read_text()
    assert trace.prints[0] == HOSTILE


def test_huge_values_are_cut_with_a_mark(a, b):
    lines = "\n".join(map(str, range(500)))
    script = say("x" * 30_000), say(lines), call(b, arg=MIB, then=[do.reply_bytes(MIB)])
    text = str(a.handle.run.call(list(script)).trace)
    assert len(text) < 10_000
    marks = "…[29,000 more characters]", "…[460 more lines]", f"…[{MIB - 200:,} more bytes]"
    assert [mark for mark in marks if mark not in text] == []
    assert " 499\n" in text


@pytest.mark.parametrize("timing", ["instant", "mainnet"])
def test_a_timeline_keeps_cause_before_effect(timing, tmp_path):
    net = Network([Subnet(), Subnet()], timing=timing)
    shop, ledger = net.deploy(tally()), net.deploy(tally(), subnet=1)
    trace = shop.relay.call(ledger.id, "fail").trace
    trace.export_perfetto(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]

    slices = [it for it in events if it["ph"] == "X"]
    names = ["relay: update", "fail: update (failed)", "relay: reject callback"]
    assert ([it["name"] for it in slices], [it["pid"] for it in slices]) == (names, [1, 2, 1])
    assert all(one["ts"] + one["dur"] < later["ts"] for one, later in pairwise(slices))
    assert round(sum(it["dur"] for it in slices) * 1000) == trace.total_instructions
    assert [it["ph"] for it in events if it.get("cat") == "call"] == ["b", "b", "e", "e"]
    assert [it["ts"] for it in events if it["ph"] in "sf"] == [it["ts"] for it in slices[:2]]
    assert (slices[-1]["ts"] > 500_000) == ("time" in str(trace).split()) == (timing == "mainnet")
