import re

import pytest

from cannery import Principal, Reject, RejectCode
from support.cdk import PROBE, log_of, probes

ALICE = Principal.named("alice")


def test_arguments_and_results():
    _, probe, _ = probes()

    assert probe.greeting() == "hello"
    assert probe.divide(7, 2) == (3, 1)
    assert probe["mirror point"]({"x": 1, "y": 2}) == {"x": 2, "y": 1}


def test_a_tuple_is_several_results_and_none_is_no_result():
    net, probe, _ = probes()

    two_ints = b"DIDL\x00\x02\x7c\x7c"
    assert net.query(probe, "divide", two_ints + b"\x07\x02") == two_ints + b"\x03\x01"
    assert net.update(probe, "note", b"DIDL\x00\x01\x71\x00") == b"DIDL\x00\x00"


def test_an_exception_undoes_the_message_and_shows_the_users_frames_only():
    _, probe, _ = probes()
    line = PROBE.read_text().splitlines().index("    return int(text)") + 1

    with pytest.raises(Reject) as caught:
        probe.fail("x")

    message = caught.value.message
    assert caught.value.error_code == "IC0503"
    assert f'File "probe.py", line {line}, in parse\n    return int(text)' in message
    assert "LookupError: not a number" in message
    assert set(re.findall(r'File "(.*?)"', message)) == {"probe.py"}
    assert probe.seen() == []


def test_trap_undoes_and_reject_keeps():
    _, probe, _ = probes()

    with pytest.raises(Reject, match=r"IC0503.*enough"):
        probe.fail("trap")
    with pytest.raises(Reject) as caught:
        probe.fail("reject")

    assert (caught.value.code, caught.value.message) == (RejectCode.CANISTER_REJECT, "no thanks")
    assert probe.seen() == ["reject"]


def test_a_result_that_does_not_fit_traps_and_names_the_function():
    _, probe, _ = probes()

    with pytest.raises(Reject, match=r'"probe.py", line \d+: byte returned .*256'):
        probe.byte(256)

    assert probe.seen() == []


@pytest.mark.parametrize("method", ["note", "slow"])
@pytest.mark.parametrize("arg", [b"", b"junk", b"DIDL\x00\x00", b"DIDL\x00\x01\x7e\x01"])
def test_malformed_arguments_are_rejected(method, arg):
    net, probe, _ = probes()

    with pytest.raises(Reject, match=f"Invalid arguments for {method}") as caught:
        net.update(probe, method, arg)

    assert caught.value.code == RejectCode.CANISTER_REJECT


def test_no_bytes_stand_for_no_arguments():
    net, probe, _ = probes()

    assert net.query(probe, "greeting", b"").endswith(b"hello")


def test_a_guard_runs_before_the_arguments_are_read():
    net, probe, _ = probes()

    assert probe.for_controllers(1) == 1
    with net.caller(ALICE), pytest.raises(Reject, match=f"{ALICE} may not call for_controllers"):
        net.update(probe, "for_controllers", b"junk")


def test_a_guard_that_returns_no_bool_lets_nobody_in():
    _, probe, _ = probes()

    with pytest.raises(Reject, match="must return True or False, not 'go away'"):
        probe.badly_guarded()


def test_inspect_message_turns_users_away():
    _, probe, _ = probes()

    with pytest.raises(Reject, match="Canister rejected the message"):
        probe.for_canisters()


def test_context():
    net, probe, _ = probes()
    settings = {"environment_variables": [{"name": "MODE", "value": "test"}]}
    net.management.update_settings({"canister_id": probe, "settings": settings})
    start, cycles = net.time_ns, net.balance(probe)

    before, after, own, time, mode, balance = net.canister(probe, caller=ALICE).context()

    assert (before, after, own, mode) == (ALICE, ALICE, probe.id, "test")
    assert start <= time <= net.time_ns
    assert cycles - 10**11 < balance < cycles


def test_certified_data_is_in_the_certificate_of_a_query():
    _, probe, _ = probes()

    probe.certify(b"the root of a tree")

    assert b"the root of a tree" in probe.certificate()
    assert probe.certificate.submit().result() is None


def test_secrets_refuse_until_one_line_seeds_them():
    net, probe, peer = probes()
    with pytest.raises(Reject, match="seed"):
        probe.secret()

    probe.seed()
    peer.seed()
    net.advance(10)

    assert probe.secret() != peer.secret()


def test_the_low_memory_hook():
    net, probe, _ = probes()
    settings = {"wasm_memory_limit": 2**30, "wasm_memory_threshold": 2**30 - 1}

    net.management.update_settings({"canister_id": probe, "settings": settings})
    probe.note("grow")
    net.tick(3)

    assert probe.seen().count("low") == 1


def test_upgrade_hooks():
    net, probe, _ = probes()
    probe.note("on the heap")

    with pytest.raises(Reject, match="Invalid arguments for post_upgrade"):
        net.upgrade(probe, PROBE, arg=b"DIDL\x00\x00")
    assert probe.seen() == ["on the heap"]
    net.upgrade(probe, PROBE, "again")

    assert (probe.greeting(), probe.seen()) == ("again", [])
    assert "leaving with 2" in log_of(net, probe)
