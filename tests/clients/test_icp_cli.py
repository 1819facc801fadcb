"""DFINITY's `icp`, with Cannery as a connected network whose root key is pinned."""

import json
from hashlib import sha256

import pytest

from cannery import Principal
from support.envelopes import Key
from support.icp import Icp
from support.tally import tally

T = 10**12


@pytest.fixture
def icp(tmp_path, write, url, root_key):
    network = {"name": "local", "mode": "connected", "url": url, "root-key": root_key.hex()}
    canister = {"name": "kv", "build": {"steps": [{"type": "pre-built", "path": "kv.wasm"}]}}
    write("icp.yaml", json.dumps({"canisters": [canister], "networks": [network]}))
    write("kv.wasm", tally())
    icp = Icp(tmp_path / "home", tmp_path)
    sign_in(icp, "secp256k1")
    return icp


@pytest.fixture
def deployed(icp, net):
    icp("deploy", "--subnet", net.subnets[1].id)
    return icp


def sign_in(icp, scheme):
    key = Key(scheme)
    (icp.cwd / "key.pem").write_bytes(key.pem())
    name = key.principal.hex()
    icp("identity", "import", name, "--from-pem", "key.pem", "--storage", "plaintext")
    icp("identity", "default", name)
    return Principal.from_bytes(key.principal)


def add(icp, amount):
    return icp("canister", "call", "kv", "add", f"({amount})")


def status(icp):
    return json.loads(icp("canister", "status", "kv", "--json"))


def balance(icp, *options):
    return int(icp("cycles", "balance", "--quiet", *options).split()[0].replace("_", ""))


def test_it_sends_nothing_home(icp):
    assert icp("settings", "update-check") == "disabled"
    assert icp("settings", "telemetry") == "false"


def test_deploy_call_status_and_logs(deployed, write):
    icp = deployed
    assert add(icp, 2) == "(2 : nat64)"
    assert "no thanks" in icp("canister", "call", "kv", "refuse", "()", fails=True)
    icp("canister", "call", "kv", "say", '("hello there")')
    assert "hello there" in icp("canister", "logs", "kv")

    in_chunks = tally(2, padding=900_000)
    write("kv.wasm", in_chunks)
    icp("deploy")

    assert icp("canister", "call", "kv", "version", "()", "--query") == "(2 : nat64)"
    assert add(icp, 1) == "(3 : nat64)"
    assert status(icp)["module_hash"] == f"0x{sha256(in_chunks).hexdigest()}"


@pytest.mark.parametrize("scheme", ["ed25519", "p256"])
def test_another_identity_calls_but_does_not_control(deployed, scheme):
    caller = sign_in(deployed, scheme)
    assert str(caller) in deployed("canister", "call", "kv", "whoami", "()")
    assert "controller" in deployed("canister", "stop", "kv", fails=True).lower()


def test_snapshots_are_taken_downloaded_uploaded_and_restored(deployed):
    def snapshot(verb, *args):
        return deployed("canister", "snapshot", verb, "kv", *args)

    add(deployed, 5)
    deployed("canister", "stop", "kv")
    taken = snapshot("create", "--quiet")
    snapshot("download", taken, "--output", "saved")
    snapshot("delete", taken)
    deployed("canister", "start", "kv")
    assert add(deployed, 1) == "(6 : nat64)"

    uploaded = snapshot("upload", "--input", "saved", "--quiet")
    listed = snapshot("list")
    assert (taken in listed, uploaded in listed) == (False, True)
    deployed("canister", "stop", "kv")
    snapshot("restore", uploaded)
    deployed("canister", "start", "kv")

    assert add(deployed, 0) == "(5 : nat64)"


def test_cycles_come_from_the_ledger_and_go_back_to_it(icp, net):
    fee, friend = 100_000_000, Principal.from_bytes(Key().principal)
    start = balance(icp)

    icp("deploy", "--cycles", "3t")
    icp("canister", "top-up", "kv", "--amount", "4t")
    icp("cycles", "transfer", "1t", friend)

    left = start - 8 * T - 3 * fee
    assert balance(icp) == left
    assert balance(icp, "--of-principal", friend) == start + T
    assert 6 * T < int(status(icp)["cycles"].replace("_", "")) < 7 * T
    icp("canister", "stop", "kv")
    icp("canister", "delete", "kv")
    assert left + 6 * T < balance(icp) < left + 7 * T
