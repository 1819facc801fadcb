import re

import pytest

from cannery import Principal, Reject
from support.cdk import PROBE, log_of, probes
from support.wat import canister, ic0

NOTHING = b"DIDL\x00\x00"


def test_calls_by_name():
    _, probe, peer = probes()

    results = "((3, 1), Point(x=2, y=1), 1, None, b'DIDL\\x00\\x01q\\x02in')"
    assert probe.by_name(peer) == results


def test_a_service_with_defaults_keywords_cycles_and_one_way_calls():
    net, probe, peer = probes()

    assert probe.by_service(peer) == "(((4, 1), (2, 1)), 300, 700)"
    assert peer.seen() == ["one-way"]
    assert net.logs(probe) == []


def test_a_composite_query_gathers():
    _, probe, peer = probes()

    assert probe.halves(peer, 10, 30) == [5, 15]


def test_a_reject_or_a_wrong_reply_raises_call_error():
    _, probe, peer = probes()
    nobody = Principal("ryjl3-tyaaa-aaaaa-aaaba-cai")

    refused = probe.attempt(peer, "fail", b"DIDL\x00\x01\x71\x06reject", None)
    code, message = probe.attempt(peer, "seen", NOTHING, None)

    assert refused == ("CANISTER_REJECT", "no thanks")
    assert probe.attempt(nobody, "seen", NOTHING, None)[0] == "DESTINATION_INVALID"
    assert code == "CANISTER_ERROR"
    assert "not of the expected type" in message


def test_a_call_times_out():
    net, probe, peer = probes()

    call = probe.attempt.submit(peer, "slow", b"DIDL\x00\x01\x7d\x7f", 2)
    net.tick()
    net.advance(10)

    assert call.result()[0] == "SYS_UNKNOWN"


def test_calls_beyond_the_queue_of_500_fail_alone():
    _, probe, peer = probes()

    assert probe.flood(peer, 502) == [str(divmod(n, 2)) for n in range(500)] + ["SYS_TRANSIENT"] * 2
    assert probe.flood(peer, 0) == []


def test_concurrent_methods_get_their_own_replies():
    _, probe, _ = probes()

    calls = [probe.slow.submit(pauses) for pauses in (5, 0, 3, 1)]

    assert [call.result() for call in calls] == [5, 0, 3, 1]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("cycles", "`cycles` is a whole number"),
        ("timeout", "`timeout` is a whole number of seconds"),
        ("canister", "'nonsense' is not a principal"),
        ("timer", "cannot wait for -1 seconds"),
        ("gather", "Pass calls one by one"),
    ],
)
def test_misuse_is_named_at_the_users_line(how, message):
    _, probe, _ = probes()

    with pytest.raises(Reject, match=message) as caught:
        probe.misuse(how)

    assert re.findall(r'File "(.*?)"', caught.value.message) == ["probe.py"]


def test_asyncio_is_refused_at_the_line_that_awaits_it():
    _, probe, _ = probes()

    with pytest.raises(Reject, match=r"(?s)await asyncio.sleep\(0\).*no event loop"):
        probe.sleep()


@pytest.mark.parametrize(
    ("ending", "message"),
    [("trap", "message: 'method'"), ("raise", r"raise ValueError\(name\)")],
)
def test_a_trap_in_a_callback_releases_locks(ending, message):
    _, probe, _ = probes()

    with pytest.raises(Reject, match=message):
        probe.locked(ending)

    assert (probe.held(), probe.seen()) == ([], ["released method"])


@pytest.mark.parametrize("then", ["call", "gather"])
def test_waiting_in_cleanup_does_not_keep_outer_locks_from_being_released(then):
    net, probe, _ = probes()

    with pytest.raises(Reject, match="message: 'method'"):
        probe.locked(f"trap and {then}")

    assert probe.held() == []
    assert "while cleaning up after a trap" in log_of(net, probe)
    assert probe.slow(1) == 1


def test_answering_in_cleanup_does_not_undo_it():
    _, probe, _ = probes()

    with pytest.raises(Reject, match="message: 'method'"):
        probe.stubborn()
    with pytest.raises(Reject, match="message: 'method'"):
        probe.locked("trap and reject")

    assert probe.held() == []


def test_gather_keeps_the_order_of_its_arguments():
    _, probe, _ = probes()
    branches = [("a", 3, "return"), ("b", 0, "return"), ("c", 1, "return")]

    assert probe.together(branches, False) == ["'a'", "'b'", "'c'"]


@pytest.mark.parametrize("ending", ["trap", "raise"])
def test_after_a_branch_traps_the_others_end_and_then_the_method_unwinds(ending):
    _, probe, _ = probes()

    with pytest.raises(Reject, match="A branch of `gather` trapped"):
        probe.together([("a", 1, ending), ("b", 4, "return")], False)

    assert probe.seen() == ["released a", "b worked", "released b", "released method"]


def test_a_trap_in_the_last_branch_unwinds_the_method_in_the_same_cleanup():
    _, probe, _ = probes()

    with pytest.raises(Reject, match="ValueError: b"):
        probe.together([("a", 1, "trap"), ("b", 4, "raise")], False)

    assert probe.seen() == ["released a", "released b", "released method"]


def test_a_trap_in_a_nested_gather_releases_every_lock():
    _, probe, _ = probes()

    with pytest.raises(Reject, match="trapped"):
        probe.together([("a", 1, "nested"), ("b", 1, "return")], True)

    assert probe.held() == []
    assert probe.seen()[-3:] == ["released other", "released a", "released method"]


@pytest.mark.parametrize(
    ("ending", "message"), [("call", "CallError: The call to missing"), ("reject", "no thanks")]
)
def test_gather_waits_for_every_branch_before_it_raises(ending, message):
    _, probe, _ = probes()

    with pytest.raises(Reject, match=message):
        probe.together([("a", 1, ending), ("b", 6, "return")], False)

    assert probe.seen()[-2:] == ["released b", "released method"]
    assert probe.held() == []


def test_a_branch_that_raises_at_once_undoes_the_calls_of_the_others():
    _, probe, _ = probes()

    with pytest.raises(Reject, match="ValueError: b"):
        probe.together([("a", 1, "return"), ("b", 0, "raise")], False)

    assert (probe.held(), probe.seen()) == ([], [])


def test_gather_can_return_exceptions():
    _, probe, _ = probes()

    results = probe.together([("a", 1, "raise"), ("b", 2, "return")], True)

    assert results == ["ValueError('a')", "'b'"]


def test_a_reply_from_before_an_upgrade_resumes_nothing():
    net, probe, peer = probes()
    old = probe.attempt.submit(peer, "slow", b"DIDL\x00\x01\x7d\xe4\x00", None)  # 100 pauses
    net.tick(2)
    net.upgrade(probe, PROBE, "again")
    assert not old.done

    new = probe.attempt.submit(peer, "slow", b"DIDL\x00\x01\x7d\xc8\x01", None)  # 200 pauses

    with pytest.raises(Reject, match="upgraded while this method was waiting"):
        old.result()
    assert not new.done
    assert "not of the expected type" in new.result()[1]


@pytest.mark.parametrize(("then", "place"), [("carries on", "1"), ("is uninstalled", "2")])
def test_callbacks_have_fixed_places_so_that_any_runtime_can_follow_another(then, place):
    net, probe, peer = probes()
    announcing = canister(
        '(table 4 funcref) (elem (i32.const 1) $at1 $at2 $at3) (data (i32.const 1) "123")',
        *(f"(func $at{n} (param i32) {ic0('debug_print', n, 1)} unreachable)" for n in (1, 2, 3)),
    )
    waiting = probe.attempt.submit(peer, "slow", b"DIDL\x00\x01\x7d\xe4\x00", None)  # 100 pauses
    net.tick(2)
    net.upgrade(probe, announcing, arg=NOTHING)
    if then == "is uninstalled":
        net.management.uninstall_code({"canister_id": peer.id})

    with pytest.raises(Reject, match="unreachable"):
        waiting.result()
    assert [it.text for it in net.logs(probe) if it.text.isdigit()] == [place, "3"]
