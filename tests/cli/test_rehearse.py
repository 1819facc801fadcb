import json

from cannery_emulator import control
from support.tally import tally


def test_it_reports_on_a_copy_and_changes_nothing(deployed):
    deployed.handle().add(3)
    ids, before = deployed.ids_file.read_text(), deployed.status()
    deployed.declare(tally={"settings": {"controllers": ["later"]}}, later={})

    done = deployed.cli("deploy", "--rehearse")
    assert done.stdout.startswith(f"tally ({deployed.id()}):\n  Nothing breaks")
    assert "later is not deployed" in done.stderr

    deployed.module("tally", tally(2))
    (found,) = deployed.json("deploy", "--rehearse", status=1)["canisters"]
    changed = {"call": "version()", "before": "(1 : nat64)", "after": "(2 : nat64)"}
    assert (found["changed"], found["failure"]) == ([changed], None)

    for key in ("module_hash", "settings", "status"):
        assert deployed.status()[key] == before[key]
    assert deployed.ids_file.read_text() == ids
    assert not any(it["name"] for it in deployed.json("checkpoint", "list")["checkpoints"])


def test_a_trap_is_found_while_the_network_stays_stopped(deployed):
    deployed.cli("stop")
    deployed.module("tally", tally(2, upgrade_traps=True))

    done = deployed.cli("deploy", "--rehearse", "--json", status=1)

    assert json.loads(done.stdout)["canisters"][0]["failure"]["error_code"] == "IC0502"
    assert "Upgrading tally would have problems" in done.stderr
    assert not control.find(deployed.network)


def test_there_must_be_an_upgrade_to_rehearse(project):
    assert "no upgrade to rehearse" in project.refuses("deploy", "--rehearse")
    assert "Leave out --mode" in project.refuses("deploy", "--rehearse", "--mode", "reinstall")
    assert not project.network.exists()
