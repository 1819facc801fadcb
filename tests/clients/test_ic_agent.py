"""`ic-agent`, as a program of its own. Its checks are in rust/src/bin/agent.rs."""

import os
import subprocess

from support.envelopes import Key
from support.rust_clients import build_client


def test_senders_the_state_tree_and_refusals(tmp_path, write, url, net, kv, controller):
    for key in (controller, Key("secp256k1"), Key("p256")):
        write(f"{key.scheme}.pem", key.pem())
    command = [build_client("agent"), url, str(kv.id), str(net.subnets[1].id)]
    env = {**os.environ, "no_proxy": "127.0.0.1"}

    subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=600)

    assert kv.add(0) == 5
