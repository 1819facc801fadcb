"""`@icp-sdk/core`, in Node and in Chromium."""

import json
import os
import re
import subprocess
from hashlib import sha256

import pytest

from cannery import Principal
from support.certified import CanisterKey, publish, put
from support.envelopes import Key
from support.node import CLIENTS, browse, node_modules, run_node
from support.tally import tally

SENDERS = {"ed25519", "secp256k1", "p256", "delegation", "canister"}


@pytest.fixture
def given(url, kv, site):
    """`login` is what Internet Identity hands an app: a canister's delegation to a session key."""
    session, key = Key(), CanisterKey(site)
    login = {"secret": list(session.seed()), "chain": key.chain_in_json(session)}
    return {"host": url, "canister": str(kv.id), "login": login}


@pytest.fixture
def home(url, site):
    return url.replace("127.0.0.1", f"{site.id}.localhost")


def check(seen, senders, net, kv, controller):
    assert set(seen["senders"]) == senders
    assert all(own == heard for own, heard in seen["senders"].values())
    assert kv.add(0) == len(senders)
    assert seen["moduleHash"] == sha256(tally()).hexdigest()
    assert seen["controllers"] == [str(Principal.from_bytes(controller.principal))]
    assert seen["candid"].startswith("service")
    assert seen["subnet"] == str(net.subnets[1].id)
    assert "no thanks" in seen["reject"]
    assert re.search(r"Status: 40[03]", seen["otherTarget"])
    assert "signature" in seen["otherRootKey"].lower()


def test_in_node(given, net, kv, controller):
    check(run_node("js/tour_in_node.js", given), SENDERS, net, kv, controller)


def test_in_chromium_from_another_origin(given, home, site, net, kv, controller):
    esbuild = [node_modules() / ".bin" / "esbuild", CLIENTS / "js" / "tour.js"]
    bundle = subprocess.check_output(
        [*esbuild, "--bundle", "--minify", "--global-name=app"],
        env={**os.environ, "NODE_PATH": str(node_modules())},
        timeout=120,
    )
    publish(site, b"<!doctype html><meta charset=utf-8><script>%s</script>" % bundle)

    *_, seen = browse(
        ("addAuthenticator",),
        ("open", home),
        ("evaluate", f"app.tour({json.dumps(given | {'hasPasskey': True})})"),
    )

    check(seen, {*SENDERS, "passkey"}, net, kv, controller)


def test_chromium_keeps_a_page_from_cannerys_own_routes(url, home, site):
    def fetch(address):
        return "evaluate", f"fetch('{address}').then(it => it.status, () => 'blocked')"

    put(site, b"<h1>forged</h1>")
    raw = home.replace(".localhost", ".raw.localhost")

    seen = browse(
        ("open", f"{url}/?canisterId={site.id}"),
        ("evaluate", "location.origin"),
        ("text", "h1"),
        ("click", "a"),
        ("text", "h1:text('forged')"),
        ("evaluate", "location.origin"),
        fetch(f"{url}/api/v2/status"),
        fetch(f"{url}/_/status"),
    )

    refusal = "The response failed verification"
    assert seen == [503, home, refusal, None, "forged", raw, 200, "blocked"]
