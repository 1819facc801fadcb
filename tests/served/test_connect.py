from hashlib import sha256

import cbor2
import pytest

from cannery import (
    CanneryError,
    Identity,
    Network,
    Principal,
    Reject,
    RejectCode,
    UsageError,
    connect,
)
from cannery_emulator import control
from support.envelopes import Key
from support.tally import tally


def test_another_connection_finds_the_candid_in_the_module(url, kv):
    assert kv.add(2) == 2
    assert connect(url, identity=Identity()).canister(str(kv.id)).total() == 2


def test_submitted_calls_each_run_once(kv):
    calls = [kv.add.submit(1) for _ in range(5)]
    assert sorted(call.result() for call in calls) == [1, 2, 3, 4, 5]
    assert all(call.done for call in calls)


@pytest.mark.parametrize("scheme", ["ed25519", "secp256k1", "p256"])
def test_a_caller_is_an_identity(net, kv, owner, scheme):
    key = Key(scheme)
    with net.caller(Identity.from_pem(key.pem())):
        assert bytes(kv.whoami()) == bytes(kv.whoami.submit().result()) == key.principal
    assert kv.whoami() == owner.principal


def test_only_the_anonymous_caller_needs_no_key(net, kv):
    assert net.canister(kv, caller=Principal.anonymous()).whoami() == Principal("2vxsx-fae")
    with pytest.raises(UsageError, match="needs a key"):
        net.canister(kv, caller=Principal.named("alice"))


@pytest.mark.parametrize("send", ["call", "submit"])
@pytest.mark.parametrize(
    ("method", "code", "error_code"),
    [
        ("fail", RejectCode.CANISTER_ERROR, "IC0503"),
        ("refuse", RejectCode.CANISTER_REJECT, "IC0406"),
    ],
)
def test_rejects(kv, send, method, code, error_code):
    with pytest.raises(Reject, match="no thanks") as caught:
        getattr(kv[method], send)().result()
    assert (caught.value.code, caught.value.error_code) == (code, error_code)
    assert caught.value.trace.method == method


@pytest.mark.parametrize("send", ["update", "query", "submit"])
def test_a_canister_that_does_not_exist(net, send):
    with pytest.raises(Reject) as caught:
        getattr(net, send)("ryjl3-tyaaa-aaaaa-aaaba-cai", "total").result()
    assert caught.value.error_code == "IC0301"


def test_costs_are_those_in_process_and_what_the_balance_loses(net, kv):
    before = net.balance(kv)
    call = kv.add.call(1)

    assert call.instructions == Network().deploy(tally()).add.call(1).instructions
    assert 0 < call.cycles <= before - net.balance(kv)  # which includes rent


def test_a_trace_is_the_tree_of_calls(net, kv, owner):
    other = net.deploy(tally())
    call = kv.relay.call(other, "refuse")

    made = [(it.caller, it.canister, it.method) for it in call.trace.walk()]
    assert made == [(owner.principal, kv.id, "relay"), (kv.id, other.id, "refuse")]
    assert call.instructions == sum(it.instructions for it in call.trace.walk())


def test_a_module_over_2_mib_is_installed_in_chunks(net, kv):
    large = tally(2, padding=5 << 19)
    kv.add(4)

    net.upgrade(kv, large)

    assert (kv.version(), kv.total()) == (2, 4)
    target = {"canister_id": kv.id}
    assert net.management.canister_status(target)["module_hash"] == sha256(large).digest()
    assert net.management.stored_chunks(target) == []


def test_answers_under_another_root_key_are_refused(url, http, kv, owner, folder):
    right = cbor2.loads(http.get("/api/v2/status").content)["root_key"]
    other = http.get(f"{control.find(folder).url}/api/v2/status")
    assert connect(url, identity=owner, root_key=right).canister(kv).total() == 0

    misled = connect(url, identity=owner, root_key=cbor2.loads(other.content)["root_key"])
    for send in (misled.update, misled.query):
        with pytest.raises(CanneryError, match=r"(?i)certificate"):
            send(kv, "total")


def test_a_network_that_is_not_there_is_named():
    with control.bind(0) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(CanneryError, match=f"{url} did not answer"):
            connect(url, identity=Identity())


def test_a_root_key_in_hex_is_refused(url, owner):
    with pytest.raises(UsageError, match="`root_key` is bytes"):
        connect(url, identity=owner, root_key="308182")
