import json
import os
import pty
import re
import signal
import subprocess
from hashlib import sha256

import pytest

from support.tally import tally


def test_list_needs_no_network_before_a_deploy(project):
    (found,) = project.json("canister", "list")["canisters"]
    assert found == {"name": "tally", "id": None, "status": "not deployed", "cycles": None}
    assert not project.network.exists()


def test_list_and_status(shared):
    rows = [line.split() for line in shared.cli("canister", "list").stdout.splitlines()]
    assert [row[:3] for row in rows[1:]] == [
        [name, shared.id(name), "running"] for name in ("tally", "bare", "private")
    ]
    module_hash = sha256(tally()).hexdigest()
    assert shared.json("canister", "status", "tally")["module_hash"] == module_hash
    assert module_hash in shared.cli("canister", "status", shared.id()).stdout


def test_top_up(shared):
    before = shared.status("bare")["cycles"]
    assert shared.json("canister", "top-up", "bare", "1.5t")["added"] == 1_500_000_000_000
    # The call itself and the rent cost far less than a billion.
    assert shared.status("bare")["cycles"] - before == pytest.approx(1.5e12, abs=1e9)


def test_settings(shared):
    changes = "freezing_threshold=2d", "log-visibility=public", "environment_variables={A: 1}"
    shared.cli("canister", "settings", "bare", *changes)

    found = shared.json("canister", "settings", "bare")
    assert found["freezing_threshold"] == 172_800
    assert found["log_visibility"] == {"public": None}
    assert found["environment_variables"] == [{"name": "A", "value": "1"}]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["top-up", "tally", "lots"], "not an amount of cycles"),
        (["status", "taly"], "Did you mean 'tally'?"),
        (["settings", "tally", "freezing_treshold=1"], "Did you mean 'freezing_threshold'?"),
        (["settings", "tally", "compute_allocation=101"], "compute_allocation: "),
        (["settings", "tally", "controllers=[bare]"], "no longer control"),
        (["snapshot", "load", "tally", "00"], "no snapshot '00'"),
        (["delete", "tally"], "Pass --yes"),
    ],
)
def test_misuse_is_named(shared, args, message):
    assert message in shared.refuses("canister", *args)


def test_delete_asks_at_a_terminal(deployed):
    def answer(text):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, text)
        how = deployed.cli._invocation(["canister", "delete", "tally"], None, None)
        done = subprocess.run(**how | {"stdin": terminal}, capture_output=True, check=False)
        os.close(keyboard)
        os.close(terminal)
        assert "Go ahead? [y/N]" in done.stderr
        return done.returncode

    old = deployed.id()
    assert answer(b"\n") == 1
    assert deployed.handle().total() == 0
    assert answer(b"y\n") == 0

    assert "IC0301" in deployed.refuses("canister", "status", old, status=1)
    assert "not deployed" in deployed.refuses("call", "tally", "total")


def test_a_snapshot_brings_back_the_module_and_the_data(deployed):
    kv = deployed.handle()
    kv.add(1)
    snapshot = deployed.cli("canister", "snapshot", "take", "tally").stdout.strip()
    kv.add(1)
    deployed.module("tally", tally(2))
    deployed.deploy()
    assert deployed.cli("canister", "snapshot", "list", "tally").stdout.split()[0] == snapshot

    assert "Pass --yes" in deployed.refuses("canister", "snapshot", "load", "tally", snapshot)
    assert (kv.version(), kv.total()) == (2, 2)
    deployed.cli("canister", "snapshot", "load", "tally", snapshot, "--yes")
    assert (kv.version(), kv.total()) == (1, 1)

    deployed.cli("canister", "snapshot", "delete", "tally", snapshot, "--yes")
    assert deployed.json("canister", "snapshot", "list", "tally") == {"snapshots": []}


def test_a_snapshot_replaces_another_only_when_told_to(deployed):
    def ids():
        found = deployed.json("canister", "snapshot", "list", "tally")["snapshots"]
        return [it["id"] for it in found]

    take = "canister", "snapshot", "take", "tally"
    old = deployed.json(*take)["id"]
    assert "Pass --yes" in deployed.refuses(*take, "--replace", old)
    assert ids() == [old]

    new = deployed.json(*take, "--replace", old, "--yes")["id"]
    assert ids() == [new] != [old]
    assert deployed.handle().add(1) == 1


def test_logs_stay_text_and_can_be_followed(shared):
    shared.handle().say("\x1b[2Jfirst")
    shown = shared.cli("logs", "tally").stdout
    assert re.fullmatch(r"\[0\. \d{4}-[\d-]+T[\d:.]+Z\] \\x1b\[2Jfirst\n", shown)

    with shared.cli.spawn("logs", "tally", "--follow", "--json") as following:
        try:
            assert json.loads(following.stdout.readline())["text"] == "\x1b[2Jfirst"
            shared.handle().say("second")
            assert json.loads(following.stdout.readline())["text"] == "second"
        finally:
            following.send_signal(signal.SIGINT)
    assert following.returncode == 130
