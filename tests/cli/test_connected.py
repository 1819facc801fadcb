"""Deploying to a connected network. A second Cannery on loopback plays that network."""

import json
import os
import pty
import random
import signal
import subprocess

import cbor2
import httpx
import pytest

from cannery import Identity, Principal, connect
from cannery.build.wasm import encode_size, with_metadata
from cannery_emulator import control
from cannery_emulator.plan import Plan, SubnetPlan
from support.relay import Relay
from support.tally import eventually, tally

LEDGER = "um5iw-rqaaa-aaaaq-qaaba-cai"
ACCOUNTS = """service : {
  icrc1_balance_of : (record { owner : principal }) -> (nat) query;
}"""
# `icp`'s default deposit, and the real ledger's fee.
PRICE = 2 * 10**12 + 100_000_000
RUNNING = {"running": None}
PROD = "-e", "prod"


def large(version):
    """A module of three chunks, which all differ."""
    section = b"\x04fill" + random.Random(version).randbytes(2_200_000)
    return tally(version, init="(nat64) ->") + b"\0" + encode_size(len(section)) + section


@pytest.fixture(scope="module")
def far_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("far")
    control.start(folder, 0, Plan((SubnetPlan(), SubnetPlan())))
    yield folder
    control.stop(folder)


class Far:
    """A project whose environment `prod` is on the other network, as an identity of its own."""

    def __init__(self, project, folder):
        self.project, self.folder, url = project, folder, control.find(folder).url
        self.relay = Relay(url)
        status = httpx.get(f"{url}/api/v2/status", trust_env=False)
        self.root_key = cbor2.loads(status.content)["root_key"]
        self.ids_file = project.root / ".icp/data/mappings/prod.ids.json"
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CANNERY_CONFIG_DIR", project.cli.env["CANNERY_CONFIG_DIR"])
            self.owner = Identity.load()
        self.net = connect(url, identity=self.owner)
        self.declare(tally={})
        self._at_first = self._balance(), self._count()

    def declare(self, root_key=None, **canisters):
        network = {"name": "far", "mode": "connected", "url": self.relay.url}
        self.project.sections = {
            "networks": [network | {"root-key": root_key or self.root_key.hex()}],
            "environments": [{"name": "prod", "network": "far"}],
        }
        self.project.declare(**canisters)

    def deploy(self, *args):
        return self.project.deploy(*PROD, "--yes", *args)

    def kill_a_deploy(self, *point):
        with self.relay.holding(*point) as reached:
            with self.project.cli.spawn("deploy", *PROD, "--yes") as deploying:
                while not reached.wait(0.05):
                    assert deploying.poll() is None, deploying.stderr.read()
                deploying.kill()
            assert deploying.returncode == -signal.SIGKILL

    def handle(self, name="tally"):
        return self.net.canister(json.loads(self.ids_file.read_text())[name])

    def status(self, name="tally"):
        return self.net.management.canister_status({"canister_id": self.handle(name).id})

    def bought(self):
        """The cycles that have left the ledger, and the canisters that have appeared."""
        return self._at_first[0] - self._balance(), self._count() - self._at_first[1]

    def _balance(self):
        ledger = self.net.canister(LEDGER, candid=ACCOUNTS)
        return ledger.icrc1_balance_of({"owner": self.owner.principal})

    def _count(self):
        return sum(it["canisters"] for it in control.status(self.folder)["subnets"])


@pytest.fixture
def far(project, far_folder):
    far = Far(project, far_folder)
    yield far
    far.relay.close()
    assert not project.network.exists()


def test_a_plan_comes_first_and_its_figures_are_what_is_paid(far, project):
    plan = project.json("deploy", *PROD, "--dry-run")
    unconfirmed = project.cli("deploy", *PROD, status=2).stderr
    assert f"pays {PRICE:,} cycles" in unconfirmed
    assert "Pass --yes" in unconfirmed
    assert far.relay.updates == []

    assert far.deploy() == {"tally": "installed"}

    assert far.bought() == (PRICE, 1) == (plan["ledger"]["due"], 1)
    assert project.json("cycles", "balance", *PROD)["balance"] == plan["ledger"]["balance"] - PRICE
    spent = 2 * 10**12 - 500 * 10**9 - far.status()["cycles"]
    # The rest went on its settings, and on asking for its status.
    assert 0 < spent - plan["canisters"][0]["estimate"] < 20_000_000 < spent
    assert project.deploy(*PROD) == {"tally": "unchanged"}  # with nothing to confirm
    assert "/api/v2/status" not in far.relay.paths
    assert not any("provisional" in it for it in far.relay.updates)


@pytest.mark.parametrize(("answer", "status", "count"), [("y", 0, 1), ("", 1, 0)])
def test_the_question_at_a_terminal(far, project, answer, status, count):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    invocation = project.cli._invocation(["deploy", *PROD], None, None) | {"stdin": theirs}
    done = subprocess.run(**invocation, capture_output=True, timeout=300, check=False)
    os.close(ours), os.close(theirs)
    assert "Go ahead? [y/N]" in done.stderr
    assert (done.returncode, far.bought()[1]) == (status, count)


def test_a_network_that_claims_to_be_mainnet_is_not_asked_for_its_key(far, project):
    far.declare("mainnet", tally={})
    assert "anonymous" in project.refuses("deploy", *PROD, "--identity", "anonymous")

    done = project.cli("deploy", *PROD, "--yes", status=1)

    assert "is not encrypted" in done.stderr
    assert "certificate" in done.stderr.partition("Error: ")[2].lower()
    assert far.relay.updates == []
    assert "/api/v2/status" not in far.relay.paths


def test_what_cannot_be_paid_for_is_not_begun(far, project):
    far.declare("fetch", tally={}, other={})
    message = project.refuses("deploy", *PROD, "--yes", "--cycles", "600000t", status=1)
    assert "Nothing was changed" in message
    assert far.bought() == (0, 0)

    assert "Cannot create tally" in project.refuses(
        "deploy", *PROD, "-y", "--cycles", "1b", status=1
    )
    assert far.deploy("tally") == {"tally": "installed"}


def test_new_canisters_go_beside_the_first(far):
    far.declare(tally={}, other={})
    far.deploy("tally", "--subnet", far.net.subnets[1].id)
    far.deploy()
    assert far.net.subnet_of(far.handle("other")) == far.net.subnets[1]


def test_upgrades_are_checked_and_wiping_is_asked_for(far, project):
    far.deploy()
    far.handle().add(3)
    narrower = "service : { total : () -> (nat64) query; version : () -> (nat64) query }"
    project.module("tally", with_metadata(tally(2), "candid:service", narrower, "public"))

    refused = project.cli("deploy", *PROD, "--yes", status=1).stderr
    assert "BREAK clients of add" in refused
    assert far.handle().version() == 1

    far.relay.updates.clear()
    assert far.deploy("--allow-breaking") == {"tally": "upgraded"}
    steps = [it for it in far.relay.updates if it != "canister_status"]
    assert steps == ["stop_canister", "install_code", "start_canister"]
    assert "wipes all the data" in project.refuses("deploy", *PROD, "--mode", "reinstall")
    assert project.json("call", "tally", "total", *PROD)["value"] == 3


def test_the_other_commands_take_the_environment(far, project):
    far.deploy()
    far.handle().say("hello")
    assert "hello" in project.cli("logs", "tally", *PROD).stdout
    snapshot = project.cli("canister", "snapshot", "take", "tally", *PROD).stdout.strip()
    assert "Pass --yes" in project.refuses("canister", "snapshot", "load", "tally", snapshot, *PROD)

    before = project.json("canister", "status", "tally", *PROD)["cycles"]
    project.cli("canister", "top-up", "tally", "1t", *PROD, "--yes")
    assert far.status()["cycles"] > before + 0.99 * 10**12
    assert far.bought()[0] == PRICE + 10**12 + 100_000_000

    assert "for the local network" in project.refuses("deploy", *PROD, "--rehearse")
    assert "not refunded" in project.refuses("canister", "delete", "tally", *PROD)
    project.cli("canister", "delete", "tally", *PROD, "--yes")
    assert json.loads(far.ids_file.read_text()) == {}


def test_ids_from_elsewhere_are_used_and_never_silently_replaced(far, project, write):
    theirs, gone = far.net.deploy(tally()), far.net.deploy(tally())
    far.net.management.stop_canister({"canister_id": gone.id})
    far.net.management.delete_canister({"canister_id": gone.id})
    write(far.ids_file, json.dumps({"tally": str(gone.id), "retired": "aaaaa-aa"}))

    assert "has no such canister" in project.refuses("deploy", *PROD, "--yes", status=1)
    project.cli("canister", "unlink", "tally", *PROD, "--yes")
    assert "no canister" in project.refuses("canister", "link", "tally", gone.id, *PROD)
    project.cli("canister", "link", "tally", theirs.id, *PROD)

    assert far.deploy() == {"tally": "unchanged"}
    assert json.loads(far.ids_file.read_text()) == {"retired": "aaaaa-aa", "tally": str(theirs.id)}
    write(far.ids_file, "<<<<<<< HEAD")
    assert "prod.ids.json is damaged" in project.refuses("deploy", *PROD, "--yes", status=1)
    assert far.bought()[0] == 0


def test_a_dfx_project_is_built_again_with_the_ids_that_it_gets(far, project, write):
    (project.root / "icp.yaml").unlink()
    write("tally.did", "service : {}")
    fields = {"type": "custom", "wasm": "tally.wasm", "candid": "tally.did"}
    fields |= {"build": "printf $CANISTER_ID > id", "metadata": [{"name": "me", "path": "id"}]}
    networks = {"prod": {"providers": [far.relay.url]}}
    write("dfx.json", json.dumps({"canisters": {"tally": fields}, "networks": networks}))
    ids_file = write("canister_ids.json", json.dumps({"tally": {"ic": "aaaaa-aa"}}))

    assert far.deploy() == {"tally": "installed"}

    ids = json.loads(ids_file.read_text())["tally"]
    assert ids["ic"] == "aaaaa-aa"
    assert far.net._metadata(Principal(ids["prod"]), "me") == ids["prod"].encode()
    assert far.deploy() == {"tally": "unchanged"}


class TestAfterAKill:
    @pytest.fixture(autouse=True)
    def declared(self, far, project):
        far.declare(tally={"init_args": "(1)"})
        project.module("tally", large(1))

    def test_a_first_deploy_pays_for_one_canister(self, far):
        """Each deploy takes up where the last was killed, and is killed a step later."""
        far.kill_a_deploy("before", "create_canister")
        assert far.bought() == (0, 0)
        far.kill_a_deploy("after", "create_canister")
        assert (far.bought(), far.ids_file.exists()) == ((PRICE, 1), False)
        far.kill_a_deploy("after", "update_settings")
        far.kill_a_deploy("after", "upload_chunk", 2)
        far.kill_a_deploy("after", "install_chunked_code")

        assert far.deploy() == {"tally": "unchanged"}

        assert far.bought() == (PRICE, 1)
        assert far.relay.updates.count("upload_chunk") == 3
        assert far.handle().total() == 1
        assert far.net.management.stored_chunks({"canister_id": far.handle().id}) == []

    @pytest.mark.parametrize(
        ("point", "retry"),
        [
            (("after", "stop_canister"), "upgraded"),
            (("after", "install_chunked_code"), "unchanged"),
            (("before", "start_canister"), "unchanged"),
        ],
        ids=str,
    )
    def test_an_upgrade_happens_once_and_the_canister_runs(self, far, project, point, retry):
        far.deploy()
        far.declare(tally={"init_args": "(10)"})
        project.module("tally", large(2))
        far.kill_a_deploy(*point)
        eventually(lambda: far.status()["status"] != RUNNING)

        done = project.cli("deploy", *PROD, "--yes")

        assert done.stdout.endswith(f": {retry}\n")
        assert ("Uploading tally: 3 of 3 chunks" in done.stderr) == (retry == "upgraded")
        assert (far.handle().version(), far.handle().total()) == (2, 11)
        assert far.status()["status"] == RUNNING

    def test_a_deploy_of_another_canister_starts_it_too(self, far, project):
        far.declare(tally={"init_args": "(1)"}, other={})
        far.deploy()
        project.module("tally", large(2))
        far.kill_a_deploy("before", "install_chunked_code")
        assert far.status()["status"] == {"stopped": None}

        assert far.deploy("other") == {"other": "unchanged"}

        assert (far.status()["status"], far.handle().version()) == (RUNNING, 1)
