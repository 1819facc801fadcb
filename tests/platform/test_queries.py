"""Queries that one node answers, composite ones, and the certificates that they can hand out."""

import hashlib

import pytest

from cannery import candid
from support import puppet as do
from support.puppet import REPLY, Rejected, call, note, repeat, see, trap
from support.shorthand import ABSENT, B, about, configure, create, in_flight, rejected


def ask(callee, *script, method="read", then=(REPLY,), **options):
    return call(callee, *script, method=method, then=then, **options)


def test_a_query_changes_nothing(net, a, b):
    before = net.state_hash()
    assert a.read(note("seen"), do.grow_stable(1), do.say("unlogged"), REPLY) == ["seen"]
    assert a.compose(ask(b, note("nested"), REPLY)) == [["nested"]]
    assert net.state_hash() == before


def test_queries_that_are_refused(net, a, b):
    with rejected("IC0301", f"Canister {ABSENT} not found"):
        net.query(ABSENT, "read")
    with rejected("IC0537"):
        net.query(create(net), "read")
    with rejected("IC0536", "Canister has no query method 'run'."):
        net.query(a, "run")
    with rejected("IC0506", f"Canister {a.id} did not produce a response"):
        a.read()
    with rejected("IC0504"):
        a.read(ask(b))
    with rejected("IC0527", "Composite query cannot be called in replicated mode"):
        net.update(a, "compose", a.encode(REPLY))


def test_a_canister_that_is_not_running_answers_no_query(net, a, b):
    in_flight(net, a.submit(do.hold(REPLY)))
    in_flight(net, net.management.stop_canister.submit(about(a)))
    with rejected("IC0509", f"Canister {a.id} is not running"):
        a.read(REPLY)
    net.management.stop_canister(about(b))
    with rejected("IC0508", f"Canister {b.id} is stopped"):
        b.read(REPLY)


@pytest.mark.parametrize("mode", ["query", "update"])
def test_a_query_method_has_5_billion_instructions_however_it_is_called(net, a, mode):
    send = getattr(net, mode)
    send(a, "read", a.encode(do.work(5 * B - 10**7), REPLY))
    with rejected("IC0522", "5000000000"):
        send(a, "read", a.encode(do.work(5 * B), REPLY))


def test_a_callee_starts_from_the_committed_state_and_a_callback_from_its_own(a):
    assert a.compose(note("uncommitted"), ask(a, method="journal")) == ["uncommitted", []]


def test_a_nested_failure_reaches_the_caller_without_its_code(a, b):
    [trapped] = a.compose(ask(b, trap("no")))
    assert trapped.code == 5
    assert trapped.message.startswith(f"Error from Canister {b.id}: Canister called `ic0.trap`")
    assert a.compose(ask(ABSENT)) == [Rejected(3, f"Canister {ABSENT} not found")]
    assert "no query method 'run'" in a.compose(ask(b, REPLY, method="run"))[0].message


def test_the_first_reply_ends_a_composite_query(a, b, c):
    done = a.handle.compose.call([ask(b, REPLY), ask(c, REPLY)])
    assert [made.canister for made in done.trace.calls] == [b.id]


def test_cleanup_runs_in_a_composite_query_and_a_later_callback_may_reply(a, b):
    failing = ask(b, REPLY, then=[trap("no")], cleanup=[note("cleaned")])
    assert a.compose(failing, ask(b, REPLY)) == ["cleaned", []]


def test_composite_queries_nest_six_deep(a):
    def nest(depth):
        return ask(a, nest(depth - 1), method="compose") if depth else REPLY

    assert a.compose(nest(6)) == [[[[[[[]]]]]]]
    with rejected("IC0525", "Composite query calls exceeded the maximum call depth."):
        a.compose(nest(7))


def test_each_nested_call_counts_50_million_against_the_total(a, b):
    def fan_out(calls):
        return a.compose(repeat(calls - 1, ask(b, REPLY, then=[])), ask(b, REPLY))

    assert fan_out(90) == [[]] * 90
    with rejected("IC0526", "Composite query calls exceeded the instruction limit."):
        fan_out(100)


def test_a_composite_query_can_attach_no_cycles(a, b):
    with rejected("IC0504", "call_cycles_add128"):
        a.compose(ask(b, REPLY, cycles=1))


def test_counter_1_runs_on_through_a_composite_querys_callbacks(a, b):
    counters = [see("Counter", 0), see("Counter", 1), REPLY]
    _, own, total = a.compose(do.work(10**8), ask(b, do.work(B), REPLY, then=counters))
    assert own < 10**7 < 10**8 < total < 2 * 10**8


def test_a_composite_query_reads_status_with_the_rights_of_its_canister(net, a, b):
    request = do.manage("canister_status", about(b), then=[REPLY])
    text = f"Caller {a.id} is not allowed to read the canister status"
    assert a.compose(request) == [Rejected(5, text)]
    configure(net, b, status_visibility="public")
    [reply] = a.compose(request)
    assert candid.management().method("canister_status").decode(reply)["cycles"] == net.balance(b)
    assert isinstance(a.compose(do.manage("raw_rand", then=[REPLY]))[0], Rejected)


def root_hash(tree):
    """The specification's `reconstruct`."""

    def digest(kind, *parts):
        domain = f"ic-hashtree-{kind}".encode()
        return hashlib.sha256(bytes([len(domain)]) + domain + b"".join(parts)).digest()

    match tree:
        case [0]:
            return digest("empty")
        case [1, left, right]:
            return digest("fork", root_hash(left), root_hash(right))
        case [2, label, subtree]:
            return digest("labeled", label, root_hash(subtree))
        case [3, value]:
            return digest("leaf", value)
        case [4, pruned] if len(pruned) == 32:
            return pruned
    raise AssertionError(f"{tree} is not a hash tree")


def test_a_certificate_reveals_the_time_and_the_canisters_own_data(net, a, b):
    a.run(do.certify(b"a" * 32), REPLY)
    b.run(do.certify(b"b"), REPLY)
    revealed = do.leaves(a.certificate()["tree"])
    time = revealed.pop((b"time",))
    assert sum((byte & 0x7F) << 7 * place for place, byte in enumerate(time)) == net.time_ns
    assert revealed == {(b"canister", bytes(a.id), b"certified_data"): b"a" * 32}


def test_a_certificates_signature_follows_its_root_hash(net, a):
    """A BLS signature is unique to its message."""

    def sign(data):
        with net.rollback():
            a.run(do.certify(data), REPLY)
            certificate = a.certificate()
            return root_hash(certificate["tree"]), certificate["signature"]

    (root, signature), (other_root, other_signature) = sign(b"one"), sign(b"two")
    assert len(signature) == 48
    assert root != other_root
    assert signature != other_signature
    assert sign(b"one") == (root, signature)


def test_certified_data_is_at_most_32_bytes(a):
    with rejected("IC0504", "32 bytes"):
        a.run(do.certify(bytes(33)), REPLY)
