"""What the manual's examples take for granted, as code that runs before them."""

_NET = "from cannery import Network, Principal\nnet = Network()\n"
_KV = _NET + "kv = net.deploy('kv.wasm')\n"
_SHOP = _NET + "shop, ledger = net.deploy('shop.wasm'), net.deploy('ledger.wasm')\n"

SCRIPTS = {
    "bills": _SHOP,
    "bindings": _NET + "bob = Principal.named('bob')\ncannery('bindings', 'ledger.wasm')",
    "consensus": _NET,
    "exploring": _KV
    + """
from cannery.testing import rehearse_upgrade
ledger = net.deploy("ledger.wasm")
vault = net.deploy("vault.wasm", ledger.id)
LEDGER = "ryjl3-tyaaa-aaaaa-aaaba-cai"
""",
    "outside-world": _NET + "oracle = net.deploy('oracle.wasm')",
    "profiles": _KV,
    "python-api": _KV
    + """
import json, pathlib
net.checkpoint().export("bug.ckpt", names={"hello": kv})
(backup := pathlib.Path("backup")).mkdir()
sizes = {"wasm_module_size": 8, "wasm_memory_size": 0, "stable_memory_size": 0}
lists = {"globals": [], "certified_data": [], "wasm_chunk_store": []}
(backup / "metadata.json").write_text(json.dumps({"taken_at_timestamp": 0, **sizes, **lists}))
(backup / "wasm_module.bin").write_bytes(b"\\0asm\\1\\0\\0\\0")
""",
    "queries": _NET,
    "served-network": "cannery('identity', 'new', 'alice')",
    "traces": _SHOP,
}
"""A page's examples run in order, in one namespace, in a project of the canisters beside this."""

TESTS = """
from collections import Counter
from functools import partialmethod

import hypothesis
import pytest

from cannery import Subnet
from cannery.testing import Machine, explore

Machine.run = partialmethod(Machine.run, runs=2)
hypothesis.settings.register_profile("brief", max_examples=5)
hypothesis.settings.load_profile("brief")


@pytest.fixture
def canister(net):
    return net.deploy({poll!r})
"""
"""It heads each page's examples for pytest."""

CANISTERS = """
from dataclasses import dataclass
from typing import Protocol

from cannery.cdk import *


@dataclass
class Account:
    owner: Principal


@dataclass
class User:
    posts: list[str]
"""
"""It heads each example of a canister."""

METHOD = """
@update
async def example(ledger: Principal) -> None:
    account = Account(caller())
    if "users" in globals():
        users["ann"] = User([])
"""
"""Statements that cannot stand at a canister's top level go on from here."""
