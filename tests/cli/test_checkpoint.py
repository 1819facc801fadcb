"""`cannery checkpoint`, `reset`, `replay` and `call --checkpoint`."""

import base64
import json
import os
import signal
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from cannery import Checkpoint, Network
from cannery_emulator import control
from support.folders import checkpoints, contents, flip, segments, subnet_status
from support.tally import eventually, tally


def saved_names(project):
    return [it["name"] for it in project.json("checkpoint", "list")["checkpoints"] if it["name"]]


def total(project, *options):
    return project.json("call", "tally", "total", *options)["value"]


@pytest.fixture
def imported(project):
    """A stopped network whose `tally` is at 5, with that saved as `start`."""
    net = Network()
    kv = net.deploy(tally())
    kv.add(5)
    net.checkpoint().export(project.root / "start.ckpt", names={"tally": kv})
    assert project.json("checkpoint", "import", "start.ckpt")["restored"]
    return project


def add(project, amount):
    """Leaves the network running or stopped, as it was. Returns the total."""
    if control.find(project.network):
        return project.handle().add(amount)
    with Network(state_dir=project.network) as net:
        return net.canister(project.id()).add(amount)


@pytest.fixture(params=["running", "stopped"])
def either(request, imported):
    running = request.param == "running" and control.start(imported.network, 0)
    yield imported
    assert control.find(imported.network) == (running or None)


def test_save_restore_and_undo_that(either):
    add(either, 1)
    saved = either.json("checkpoint", "save")
    add(either, 10)

    restored = either.json("checkpoint", "restore", "checkpoint-1")

    replaced = {"kept_as": "before-restore-1", "moved_to": None, "problem": None}
    assert restored == saved | {"replaced": replaced}
    assert add(either, 0) == 6
    undone = either.cli("checkpoint", "restore", "before-restore-1").stdout
    assert "`cannery checkpoint restore before-restore-2` undoes this" in undone
    assert add(either, 0) == 16
    assert either.json("checkpoint", "verify")["problems"] == []


def test_reset_keeps_what_it_replaces_and_the_names_come_back(either):
    canister = either.id()

    assert either.json("reset")["replaced"]["kept_as"] == "before-reset-1"

    assert "tally is not deployed" in either.refuses("call", "tally", "total")
    if control.find(either.network):
        assert subnet_status(either.network)["canisters"] == 0
    either.cli("checkpoint", "restore", "before-reset-1")
    assert (either.id(), add(either, 0)) == (canister, 5)


def test_replay_checks_the_log_and_opens_the_past(either):
    add(either, 1)
    first = either.json("checkpoint", "save", "first")
    add(either, 10)
    last = either.json("checkpoint", "save", "last")

    (whole,) = either.json("replay")["subnets"]
    past = either.json("replay", "--to", first["height"])["checkpoint"]

    assert whole["hashes_checked"] >= 2
    assert whole["height"] >= last["height"]
    assert (past["name"], past["state_hashes"]) == (
        f"height-{first['height']}",
        first["state_hashes"],
    )
    assert (
        either.json("call", "tally", "add", "(100)", "--checkpoint", past["name"])["value"] == 106
    )
    assert total(either, "--checkpoint", past["name"]) == 6
    assert add(either, 0) == 16


def test_restore_takes_a_height_between_checkpoints(either):
    if control.find(either.network):
        add(either, 1)
        height = subnet_status(either.network)["height"]
        add(either, 10)
    else:
        with Network(state_dir=either.network) as net:
            net.canister(either.id()).add(1)
            height = net.height
            net.canister(either.id()).add(10)

    assert "short of" in either.refuses("checkpoint", "restore", 10**18)
    assert "older than" in either.refuses("replay", "--to", 0)
    assert either.json("checkpoint", "restore", height)["height"] == height
    assert add(either, 0) == 6


def test_export_the_network_as_it_is(either):
    add(either, 1)
    exported = either.json("checkpoint", "export", "now.ckpt")

    net = Network(checkpoint=either.root / "now.ckpt")
    assert [net.state_hash()] == exported["state_hashes"]
    assert net.canister("tally").total() == 6
    assert saved_names(either) == ["start"]


def test_list_and_delete(imported):
    header, saved, automatic = map(
        str.split, imported.cli("checkpoint", "list").stdout.splitlines()
    )
    assert header == ["NAME", "HEIGHT", "TIME", "SIZE"]
    assert (saved[0], automatic[0], saved[1:]) == ("start", "(automatic)", automatic[1:])

    assert "--yes" in imported.refuses("checkpoint", "delete", "start")
    assert imported.json("checkpoint", "delete", "start", "--yes") == {"name": "start"}
    assert (saved_names(imported), add(imported, 0)) == ([], 5)


def test_a_restore_forgets_a_canister_that_came_later(deployed):
    deployed.cli("checkpoint", "save", "one")
    deployed.declare(tally={}, later={})
    deployed.cli("deploy")

    deployed.cli("checkpoint", "restore", "one")

    assert deployed.deploy() == {"tally": "unchanged", "later": "installed"}


def test_restoring_what_a_test_saved_keeps_the_projects_names(imported):
    canister = imported.id()
    with Network(state_dir=imported.network) as net:
        net.checkpoint("from-python")
    assert total(imported, "--checkpoint", "from-python") == 5
    imported.cli("checkpoint", "restore", "from-python")
    assert imported.id() == canister


def test_a_colleague_takes_over_an_export(deployed, tmp_path_factory):
    deployed.handle().add(5)
    deployed.cli("checkpoint", "export", file := deployed.root / "bug #12.ckpt")
    pem = Path(deployed.cli.env["CANNERY_CONFIG_DIR"], "identities", "default.pem").read_text()
    key = base64.b64decode("".join(pem.splitlines()[1:-1]))
    assert key[16:48] not in file.read_bytes()
    assert pem.splitlines()[1].encode() not in file.read_bytes()

    config = {"CANNERY_CONFIG_DIR": str(tmp_path_factory.mktemp("config"))}
    theirs = type(deployed)(replace(deployed.cli, cwd=tmp_path_factory.mktemp("them"), env=config))
    theirs.module("tally", tally(version=2))
    try:
        done = theirs.cli("checkpoint", "import", file)
        assert "Imported bug-12" in done.stdout
        assert "--take-control" in done.stderr
        assert total(theirs) == 5
        assert "is not allowed" in theirs.refuses("deploy", status=1)

        mine = theirs.json("checkpoint", "import", file, "mine", "--take-control")
        assert (mine["uncontrolled"], mine["restored"]) == (0, False)
        assert mine["fetched_bytes"] < file.stat().st_size / 10
        theirs.cli("checkpoint", "restore", "mine")
        assert theirs.deploy() == {"tally": "upgraded"}
        assert (theirs.handle().version(), theirs.handle().total()) == (2, 5)
    finally:
        control.stop(theirs.network)


def test_with_no_network_nothing_is_made(project):
    assert project.json("checkpoint", "list") == {"checkpoints": []}
    assert project.json("checkpoint", "verify") == {"checkpoints": 0, "problems": []}
    assert project.json("reset") == {"replaced": None}
    for args in ["checkpoint", "save"], ["checkpoint", "restore", 1], ["replay"]:
        assert "no network yet" in project.refuses(*args)
    assert not project.network.exists()


def test_misuse_changes_nothing(imported):
    before = contents(imported.root)
    for args, complaint in {
        "checkpoint save start": "called start already",
        "checkpoint save ../out": "cannot name a checkpoint",
        "checkpoint restore absent": "no checkpoint called absent",
        "checkpoint verify absent": "no checkpoint called absent",
        "checkpoint delete ../current --yes": "cannot name a checkpoint",
        "checkpoint export absent out": "no checkpoint called absent",
        "checkpoint export start": "start is a checkpoint",
        "checkpoint export start start.ckpt": "--yes",
        "checkpoint export start .": "is not a file",
        "checkpoint import start.ckpt": "called start already",
        "checkpoint import start.ckpt ../out": "cannot name a checkpoint",
        "checkpoint import icp.yaml": "not an exported checkpoint",
        "call taly total --checkpoint start": "Did you mean 'tally'",
        "call tally total --checkpoint absent": "no checkpoint called absent",
    }.items():
        assert complaint in imported.refuses(*args.split())
    assert contents(imported.root) == before


def test_a_bad_archive_is_not_kept(project):
    Network()._core.export(project.root / "names", '{"canisters": {"tally": {"id": 7}}}')
    Network().checkpoint().export(project.root / "flipped")
    flip(project.root / "flipped", (project.root / "flipped").stat().st_size - 1)

    assert "amiss" in project.refuses("checkpoint", "import", "names")
    assert "flipped is damaged" in project.refuses("checkpoint", "import", "flipped", status=1)
    assert "absent: No such file" in project.refuses("checkpoint", "import", "absent", status=1)
    assert contents(project.network) == {}


def test_a_folder_that_a_test_has_open_is_left_to_it(imported):
    with Network(state_dir=imported.network):
        for args in ["reset"], ["checkpoint", "save"], ["start", "--detach"]:
            assert "in use by another network" in imported.refuses(*args, status=1)


def test_verify_start_and_status_tell_of_damage_and_of_restarts(imported):
    add(imported, 1)
    flip(manifest := checkpoints(imported.network)[-1] / "manifest")
    complaint = f"{manifest} is damaged"

    assert complaint in imported.json("checkpoint", "verify", status=1)["problems"][0]
    assert complaint in imported.cli("checkpoint", "list").stderr
    assert complaint in imported.cli("replay", status=1).stderr
    assert complaint in imported.cli("start", "--detach").stderr
    assert complaint in imported.cli("status").stdout
    os.kill(subnet_status(imported.network)["pid"], signal.SIGKILL)
    eventually(lambda: any(it["restarts"] for it in control.status(imported.network)["subnets"]))
    assert "ended by SIGKILL" in imported.cli("status").stdout
    assert add(imported, 0) == 6


@pytest.mark.parametrize("way_out", ["reset", "checkpoint restore start", "checkpoint restore {}"])
def test_there_is_a_way_out_of_a_damaged_log(imported, way_out):
    height = Checkpoint.load(imported.root / "start.ckpt").height
    Network(state_dir=imported.network).tick(5)  # and is not closed
    flip(segment := segments(imported.network)[-1])
    damaged = contents(imported.network / "current")

    replaced = imported.json(*way_out.format(height).split())["replaced"]

    assert f"{segment} is damaged" in replaced["problem"]
    assert contents(Path(replaced["moved_to"])) == damaged
    if way_out == "reset":
        assert not control.exists(imported.network)
    else:
        assert add(imported, 0) == 5


def test_an_order_needs_the_token_that_only_the_owner_can_read(imported):
    url = control.start(imported.network, 0).url
    claim = imported.network / "supervisor.json"
    token = json.loads(claim.read_text())["token"]
    assert claim.stat().st_mode & 0o077 == 0

    with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:

        def order(verb, shown, **body):
            headers = {"Authorization": f"Bearer {shown}"} if shown else {}
            return http.post(f"/_/control/{verb}", headers=headers, json=body).status_code

        assert token not in http.get("/_/status").text
        assert [order("reset", it, notes="") for it in (None, token[:-1], "0" * 64)] == [403] * 3
        assert order("explode", token) == 404
        assert order("reset", token, unknown=1) == 400
        assert order("save", token, name="../out", notes="") == 400
        assert order("save", token, name="ordered", notes="") == 200
    assert (set(saved_names(imported)), add(imported, 0)) == ({"start", "ordered"}, 5)
