"""Misuse raises a `CanneryError` that says what is wrong, and changes nothing."""

import math
from datetime import timedelta
from pathlib import Path

import pytest

from api.canisters import COUNTER, COUNTER_WITHOUT_CANDID, ECHO
from cannery import CanneryError, Identity, Network, Principal, Subnet, UsageError, connect
from support.wat import canister

HUGE = 10**5000
NOBODY = "ryjl3-tyaaa-aaaaa-aaaba-cai"

ON_A_NETWORK = [
    (lambda net, it: it.ad(1), "no method 'ad'. Did you mean 'add'?"),
    (lambda net, it: it[5], "name is text"),
    (lambda net, it: it.add(amount=1), "by position"),
    (lambda net, it: net.deploy(None), "A module is a path"),
    (lambda net, it: net.deploy("missing.wasm"), "missing.wasm"),
    (lambda net, it: net.deploy("a\0.wasm"), r"'a\x00.wasm': no file can have"),
    (lambda net, it: net.deploy("\ud800.wat"), r"'\ud800.wat': no file can have"),
    (lambda net, it: net.deploy(ECHO, candid=Path("a\0.did")), r"'a\x00.did': no file can have"),
    (lambda net, it: net.deploy(b"junk"), "IC0505"),
    (lambda net, it: net.deploy(COUNTER), "The init arguments: it takes (nat64)"),
    (lambda net, it: net.deploy(COUNTER, "a"), "The init arguments: argument 1"),
    (lambda net, it: net.deploy(COUNTER_WITHOUT_CANDID, 1), "Pass `candid=`"),
    (lambda net, it: net.deploy(COUNTER, 1, arg=b""), "in place of"),
    (lambda net, it: net.deploy(canister(candid="junk")), "candid:service: line 1"),
    (lambda net, it: net.deploy(ECHO, cycles=1), "500,000,000,000"),
    (lambda net, it: net.deploy(ECHO, cycles=1e14), "whole number"),
    (lambda net, it: net.deploy(ECHO, cycles=HUGE), "2**128"),
    (lambda net, it: net.deploy(ECHO, subnet=Subnet()), "`subnets`"),
    (lambda net, it: net.deploy(ECHO, settings=5), "`settings`"),
    (lambda net, it: net.deploy(ECHO, settings={"controllers": 5}), "controllers: 5 is not"),
    (lambda net, it: net.deploy(ECHO, settings={"controlers": []}), "Did you mean 'controllers'"),
    (lambda net, it: net.deploy(ECHO, candid="missing.did"), "missing.did"),
    (lambda net, it: net.deploy(ECHO, candid="service : { f : (T) -> () }"), "T"),
    (lambda net, it: net.deploy(ECHO, candid="type T = record {};"), "no service"),
    (lambda net, it: net.deploy(ECHO, candid=5), "`candid`"),
    (lambda net, it: net.deploy(ECHO, candid="service : {\ud800}"), "`candid`"),
    (lambda net, it: net.upgrade(it, COUNTER), "The init arguments"),
    (lambda net, it: net.canister("counter"), "'counter' is not a principal"),
    (lambda net, it: net.canister(it, caller=""), "not a principal"),
    (lambda net, it: net.canister(it, caller=0), "not a principal"),
    (lambda net, it: net.canister(it, caller=0, cycles=1), "not a principal"),
    (lambda net, it: net.canister(it, cycles=-1, candid="service : {}"), "0 to 2**100"),
    (lambda net, it: net.canister(it, cycles=True), "0 to 2**100"),
    (lambda net, it: net.canister(NOBODY).get(), "no Candid"),
    (lambda net, it: net.caller(5).__enter__(), "not a principal"),
    (lambda net, it: net.update(Principal, "add"), "not a principal"),
    (lambda net, it: net.update([HUGE], "add"), "not a principal"),
    (lambda net, it: net.update(it, "add", "(1)"), "name and bytes"),
    (lambda net, it: net.query(it, "\ud800"), "name and bytes"),
    (lambda net, it: net.submit(it, "add", bytes(2 << 20)), "in pieces"),
    (lambda net, it: net.balance(NOBODY), "no canister"),
    (lambda net, it: net.logs(NOBODY), "no canister"),
    (lambda net, it: net.tick(-1), "number of rounds"),
    (lambda net, it: net.tick(HUGE), "number of rounds"),
    (lambda net, it: net.advance(-1), "backwards"),
    (lambda net, it: net.advance("1s"), "timedelta"),
    (lambda net, it: net.advance(math.nan), "timedelta"),
    (lambda net, it: net.advance(1e308), "2554"),
    (lambda net, it: net.advance(timedelta.max), "2554"),
]


@pytest.mark.parametrize(("misuse", "advice"), ON_A_NETWORK, ids=[it for _, it in ON_A_NETWORK])
def test_misuse_of_a_network(net, counter, misuse, advice):
    before = net.state_hash()
    with pytest.raises(CanneryError) as caught:
        misuse(net, counter)
    assert advice in str(caught.value)
    assert net.state_hash() == before
    assert counter.add(1) == 1


@pytest.mark.parametrize(
    ("misuse", "advice"),
    [
        (lambda: Network(profile="2026"), "2026-08 and 2025-10"),
        (lambda: Network(timing="slow"), "'instant'"),
        (lambda: Network(seed=HUGE), "`seed`"),
        (lambda: Network(state_dir=5), "`state_dir`"),
        (lambda: Network(state_dir=""), "`state_dir`"),
        (lambda: Network(state_dir="a\0"), "`state_dir`"),
        (lambda: Network(state_dir="\ud800"), "`state_dir`"),
        (lambda: Network(on_print=5), "`on_print`"),
        (lambda: Network(Subnet()), "a list of `Subnet`"),
        (lambda: Network([]), "1 to 32 subnets, not 0"),
        (lambda: Subnet(kind="sistem"), "Did you mean 'system'"),
        (lambda: Subnet(nodes=0), "1 to 100"),
        (lambda: Network().deploy(ECHO, candid="missing.did"), "missing.did"),
        (lambda: Principal.from_bytes("abc"), "bytes"),
        (lambda: Principal.from_bytes(bytes(30)), "29 bytes"),
        (lambda: Principal.named("\ud800"), "text"),
        (lambda: Identity.from_pem(None), "text or bytes"),
        (lambda: Identity.from_pem(Path("key.pem")), "text or bytes"),
        (lambda: connect(8000, identity=Identity()), "not a network's address"),
        (lambda: connect("http://a b", identity=Identity()), "http://a b"),
        (lambda: connect("http://127.0.0.1:80000", identity=Identity()), "not a network's address"),
        (lambda: connect("http://127.0.0.1:port", identity=Identity()), "not a network's address"),
    ],
)
def test_misuse_of_a_constructor(misuse, advice):
    with pytest.raises(UsageError) as caught:
        misuse()
    assert advice in str(caught.value)


def test_a_state_dir_that_is_a_file_is_left_alone(write):
    path = write("notes.txt", "mine")
    with pytest.raises(CanneryError, match=r"notes\.txt"):
        Network(state_dir=path)
    assert path.read_text() == "mine"
