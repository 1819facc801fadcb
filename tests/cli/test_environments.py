"""Several environments on the local network, and the ids that other tools read."""

import json
import subprocess
import sys

from support.tally import tally


def shared_ids(project, environment):
    return json.loads((project.root / f".icp/cache/mappings/{environment}.ids.json").read_text())


def test_each_has_its_own_canisters_through_checkpoints_and_resets(project):
    project.module("tally", tally(init="(nat64) ->"))
    project.sections = {
        "networks": [{"name": "other", "mode": "managed"}],
        "environments": [{"name": "demo", "network": "other", "init_args": {"tally": "(7)"}}],
    }
    project.declare(tally={"init_args": "(1)", "upgrade_args": "(100)"})
    project.deploy()
    project.deploy("-e", "demo")
    assert project.deploy("-e", "demo") == {"tally": "unchanged"}
    demo = shared_ids(project, "demo")
    assert shared_ids(project, "local") == {"tally": project.id()} != demo

    project.cli("reset")
    assert not list(project.root.glob(".icp/cache/mappings/*"))
    assert "cannery deploy tally -e demo" in project.refuses("logs", "tally", "-e", "demo")
    project.cli("checkpoint", "restore", "before-reset-1")

    assert shared_ids(project, "demo") == demo
    project.deploy("-e", "demo", "--mode", "upgrade")
    assert project.json("call", "tally", "total", "-e", "demo")["value"] == 107
    assert project.handle().total() == 1

    code = "import sys, cannery.cli as cli; cli.main(); print('pydantic' in sys.modules)"
    invocation = project.cli._invocation([], None, None)
    invocation["args"] = [sys.executable, "-c", code, "call", "tally", "total"]
    assert subprocess.check_output(**invocation).split("\n")[-2] == "False"


def test_sync_scripts_follow_and_a_running_icp_keeps_its_ids(project, write):
    write(".icp/cache/networks/local/descriptor.json", "{}")
    write(".icp/cache/mappings/local.ids.json", '{"tally": "aaaaa-aa"}')
    seed = (
        'cannery() { "$PYTHON" -m cannery "$@"; }; cannery call "$ICP_CLI_CID_THE_LAST" add "(3)"'
    )
    steps = [{"type": "script", "command": seed}]
    project.declare(tally={"sync": {"steps": steps}}, **{"the-last": {}})

    project.cli("deploy", env={"PYTHON": sys.executable})
    project.cli("deploy", "--no-sync")

    assert project.handle("the-last").total() == 3
    assert shared_ids(project, "local") == {"tally": "aaaaa-aa"}


def test_a_dependency_is_deployed_and_its_ids_are_passed_on(project, write):
    recipe = "{type: '@dfinity/prebuilt@v2.0.0', configuration: {path: ../../tally.wasm}}"
    write("vendor/mail/icp.yaml", f"canisters: [{{name: api, recipe: {recipe}}}]")
    project.sections = {"dependencies": [{"name": "mail", "path": "vendor/mail"}]}
    project.declare(tally={})

    assert project.deploy() == {"tally": "installed", "vendor/mail:api": "installed"}

    variable = {"name": "PUBLIC_CANISTER_ID:mail:api", "value": project.id("vendor/mail:api")}
    assert variable in project.status()["settings"]["environment_variables"]


def test_a_dfx_project(project, write):
    (project.root / "icp.yaml").unlink()
    project.module("tally", tally(candid=None))
    write("tally.did", "service : (nat64) -> { total : () -> (nat64) query }")
    fields = {"type": "custom", "wasm": "tally.wasm", "candid": "tally.did", "init_arg": "5"}
    hooks = {
        it: f'echo "{it} $CANISTER_ID_BASE" >> log'
        for it in ("build", "pre_install", "post_install")
    }
    first_values = {"initialization_values": {"freezing_threshold": "1day"}}
    canisters = {"app": fields | hooks | {"dependencies": ["base"]}, "base": fields | first_values}
    write("dfx.json", json.dumps({"canisters": canisters}))

    assert project.deploy("app") == {"base": "installed", "app": "installed"}
    assert (project.root / "log").read_text() == "".join(
        f"{it} {project.id('base')}\n" for it in hooks
    )
    assert project.json("call", "app", "total")["value"] == 5
    assert project.status("base")["settings"]["freezing_threshold"] == 86_400

    project.cli("canister", "settings", "base", "freezing_threshold=2d")
    again = project.deploy("app", "--mode", "reinstall", "--yes")
    assert again == {"base": "unchanged", "app": "reinstalled"}
    assert project.status("base")["settings"]["freezing_threshold"] == 172_800


def test_a_local_dry_run_creates_nothing_and_cycles_can_be_chosen(project):
    plan = project.json("deploy", "--dry-run")
    assert ([it["action"] for it in plan["canisters"]], plan["ledger"]) == (["install"], None)
    assert not project.ids_file.exists()

    project.deploy("--cycles", "3t")
    assert 2.4 * 10**12 < project.status()["cycles"] < 2.5 * 10**12
