import json
import shutil
import signal

import pytest

from cannery import Principal
from cannery_emulator import _native, control
from support.tally import eventually, tally

RUNNING, STOPPED, STOPPING = ({word: None} for word in ("running", "stopped", "stopping"))


def test_it_installs_then_skips_then_upgrades(project):
    assert project.deploy() == {"tally": "installed"}
    kv = project.handle()
    kv.add(3)

    assert project.deploy() == {"tally": "unchanged"}
    project.module("tally", tally(2))
    assert project.deploy() == {"tally": "upgraded"}

    assert (kv.version(), kv.total()) == (2, 3)
    assert project.status()["status"] == RUNNING


def test_a_failed_upgrade_leaves_the_old_module_running(deployed):
    deployed.handle().add(3)
    deployed.module("tally", tally(2, upgrade_traps=True))

    assert "Cannot deploy tally. IC0502" in deployed.refuses("deploy", status=1)

    assert (deployed.handle().version(), deployed.handle().add(1)) == (1, 4)


def test_a_canister_that_the_user_stopped_stays_stopped(deployed):
    deployed.cli("canister", "stop", "tally")
    deployed.module("tally", tally(2))

    assert deployed.deploy() == {"tally": "upgraded"}
    assert deployed.status()["status"] == STOPPED

    deployed.cli("canister", "start", "tally")
    assert deployed.handle().version() == 2


def test_reinstall_wipes_only_when_told_twice(deployed):
    deployed.handle().add(3)
    assert "Pass --yes" in deployed.refuses("deploy", "--mode", "reinstall")
    assert "has a module already" in deployed.refuses("deploy", "--mode", "install")
    assert deployed.handle().total() == 3

    assert deployed.deploy("--mode", "reinstall", "--yes") == {"tally": "reinstalled"}
    assert deployed.handle().total() == 0


def test_init_arguments(project):
    project.module("tally", tally(init="(nat64) ->"))
    project.declare(tally={"init_args": "(5)"})
    assert project.deploy() == {"tally": "installed"}
    assert project.deploy() == {"tally": "unchanged"}
    assert project.handle().total() == 5

    assert project.deploy("--argument", "(10)") == {"tally": "upgraded"}
    assert project.handle().total() == 15

    project.declare(tally={})
    assert project.deploy() == {"tally": "unchanged"}  # it needs no argument for that


def test_settings_are_applied_once_and_controllers_may_be_names(project):
    settings = {
        "controllers": ["boss", "2vxsx-fae"],
        "freezing_threshold": "1d",
        "log_visibility": {"allowed_viewers": ["2vxsx-fae", "boss"]},
        "environment_variables": {"MODE": "test"},
    }
    project.declare(tally={"settings": settings}, boss={})
    assert project.deploy("tally") == {"tally": "installed"}

    found = project.status()["settings"]
    others = {Principal(project.id("boss")), Principal.anonymous()}
    assert set(found["controllers"]) == {*others, project.handle().whoami()}
    assert set(found["log_visibility"]["allowed_viewers"]) == others
    assert found["freezing_threshold"] == 86_400
    assert {it["name"]: it["value"] for it in found["environment_variables"]} == {
        "MODE": "test",
        "PUBLIC_CANISTER_ID:boss": project.id("boss"),
        "PUBLIC_CANISTER_ID:tally": project.id(),
    }

    project.declare(tally={"settings": settings | {"freezing_threshold": "2d"}}, boss={})
    again, boss = project.json("deploy")["canisters"]
    assert (again["action"], again["settings"]) == ("unchanged", ["freezing_threshold"])
    assert boss["action"] == "installed"
    assert project.status()["settings"]["freezing_threshold"] == 172_800


def test_a_canister_whose_init_traps_keeps_its_id(project):
    module = '(module (func (export "canister_init") unreachable))'
    project.module("tally", _native.assemble_wat(module, "trap.wat"))
    project.refuses("deploy", status=1)
    first = project.id()

    project.module("tally", tally())
    assert project.deploy() == {"tally": "installed"}
    assert project.id() == first


def test_ids_of_a_deleted_network_are_not_taken_for_the_new_ones(project):
    project.declare(tally={}, other={})
    project.deploy()
    old_id = project.id()
    control.stop(project.network)
    shutil.rmtree(project.network)
    project.cli("start", "--detach")
    assert str(project.connect().deploy(tally(9)).id) == old_id

    assert "not deployed" in project.refuses("call", "tally", "version")
    assert project.deploy("tally") == {"tally": "installed"}

    assert project.id() != old_id
    assert project.connect().canister(old_id).version() == 9
    assert "other" not in project.ids_file.read_text()


def test_a_canister_deleted_by_other_means_is_made_again(deployed):
    management, old = deployed.connect().management, {"canister_id": deployed.handle().id}
    management.stop_canister(old)
    management.delete_canister(old)

    assert deployed.deploy() == {"tally": "installed"}
    assert deployed.handle().total() == 0


def test_two_deploys_at_once_make_one_canister(project):
    both = [project.cli.spawn("deploy", "--json") for _ in range(2)]
    outputs = [it.communicate(timeout=300) for it in both]
    assert [it.returncode for it in both] == [0, 0], outputs
    actions = {json.loads(out)["canisters"][0]["action"] for out, _ in outputs}
    assert actions == {"installed", "unchanged"}
    assert control.status(project.network)["subnets"][0]["canisters"] == 1


class TestAnUpgradeWithACallOutstanding:
    @pytest.fixture
    def waiting(self, project):
        """A deploy that is waiting for `tally` to hear from `slow`, and that call."""
        project.declare(tally={}, slow={"settings": {"controllers": ["slow"]}})
        project.deploy()
        outstanding = project.handle().relay.submit(project.handle("slow"), "hold")
        eventually(lambda: project.status("slow")["status"] == STOPPING)
        project.module("tally", tally(2))

        with project.cli.spawn("deploy", "tally") as deploying:
            try:
                told = next(line for line in deploying.stderr if "waiting" in line)
                assert told == (
                    f"tally ({project.id()}) is waiting for an answer from "
                    f"slow ({project.id('slow')}).\n"
                )
                assert project.status()["status"] == STOPPING
                yield deploying, outstanding
            finally:
                deploying.kill()

    def test_it_goes_on_when_the_answer_comes(self, project, waiting):
        deploying, outstanding = waiting
        project.cli("canister", "start", "slow")

        assert deploying.wait(120) == 0
        assert outstanding.result() is None  # the old module got its answer, and replied
        assert project.handle().version() == 2

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
    def test_an_interruption_starts_the_canister_again(self, project, waiting, number):
        deploying, _ = waiting
        deploying.send_signal(number)

        assert deploying.wait(120) == 128 + number
        assert project.status()["status"] == RUNNING
        assert project.handle().version() == 1

    def test_after_a_kill_the_next_deploy_starts_it(self, project, waiting):
        waiting[0].kill()
        project.cli("canister", "start", "slow")
        eventually(lambda: project.status()["status"] == STOPPED)

        assert project.deploy("tally") == {"tally": "upgraded"}
        assert project.handle().version() == 2


FORBIDDEN = _native.assemble_wat('(module (import "env" "open" (func)))', "forbidden.wat")
NEEDS_A_NUMBER = tally(init="(nat64) ->")
SYNC = {"sync": {"steps": [{"type": "plugin", "path": "upload.wasm"}]}}


@pytest.mark.parametrize(
    ("module", "keys", "args", "status", "message"),
    [
        (b"#!/bin/sh", {}, [], 1, "not a Wasm module"),
        (FORBIDDEN, {}, [], 1, "env"),
        (NEEDS_A_NUMBER, {}, [], 2, "Set `init_args`"),
        (NEEDS_A_NUMBER, {"init_args": "(true)"}, [], 1, "canisters[1].init_args: argument 1"),
        (NEEDS_A_NUMBER, {}, ["bad", "--argument", "(true)"], 2, "--argument: argument 1"),
        (None, {}, ["--argument", "()"], 2, "for one canister"),
        (None, {"settings": {"controllers": ["taly"]}}, [], 1, "Did you mean 'tally'?"),
        (None, {"setings": {}}, [], 1, "icp.yaml:24: canisters[1].setings: Unknown key"),
        (None, SYNC, [], 1, "does not support sync plugins"),
        (None, {}, ["taly"], 2, "Did you mean 'tally'?"),
        (None, {}, ["-e", "locl"], 2, "Did you mean 'local'?"),
        (None, {}, ["--mode", "upgrade"], 2, "no module to upgrade"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_anything_changes(project, module, keys, args, status, message):
    project.declare(tally={}, bad=keys)
    if module:
        project.module("bad", module)

    assert message in project.refuses("deploy", *args, status=status)

    assert not project.network.exists()
    assert not project.ids_file.exists()


def test_a_missing_toolchain_is_named(cli, tmp_path):
    cli("init", "hello")
    (tmp_path / "empty").mkdir()
    env = {
        "PATH": str(tmp_path / "empty"),
        "CANNERY_CACHE_DIR": str(tmp_path / "cache"),
        "CANNERY_CONDA_CHANNEL": (tmp_path / "empty").as_uri(),
        "CANNERY_PORT": "0",
    }
    done = cli("deploy", cwd=tmp_path / "hello", env=env, status=1)
    assert "Error: Cannot build hello." in done.stderr
    assert "Rust" in done.stderr
    assert not (tmp_path / "hello" / ".cannery" / "network").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "is damaged"), ("[]", "is damaged"), ('{"version": 2}', "Upgrade Cannery")],
)
def test_an_ids_file_that_cannot_be_read_is_left_alone(project, write, text, message):
    write(project.ids_file, text)
    assert message in project.refuses("deploy", status=1)
    assert project.ids_file.read_text() == text
