"""The network that `cannery.toml` and the flags ask for, and canisters' places on it."""

import signal

from cannery_emulator import control

LEDGER = "ryjl3-tyaaa-aaaaa-aaaba-cai"
TWO = """
[[network.subnets]]
name = "app"
[[network.subnets]]
name = "nns"
kind = "system"
nodes = 4
"""


def configure(project, text):
    (project.root / "cannery.toml").write_text(text)


def running_with(project):
    status = control.status(project.network)
    return status["timing"], len(status["subnets"][0]["replicas"])


def test_canisters_are_created_where_the_file_says_and_can_move(project):
    project.declare(tally={}, ledger={})
    configure(project, f'{TWO}[canisters]\ntally.subnet = 1\nledger.id = "{LEDGER}"')
    project.cli("deploy")
    assert project.id("ledger") == LEDGER
    net = project.connect()
    assert [net.subnet_of(it).name for it in (project.id(), LEDGER)] == ["nns", "nns"]
    project.handle().add(7)

    moved = project.json("canister", "migrate", "tally", "app")
    assert moved == {"id": project.id(), "from": 1, "to": 0}
    assert project.handle().total() == 7
    assert project.cli("canister", "status", "tally").stdout.split()[2:4] == ["subnet", "app"]
    assert "Did you mean 'nns'?" in project.refuses("canister", "migrate", "tally", "nn")

    configure(project, f'{TWO}[canisters.tally]\nsubnet = "nns"\nid = "{LEDGER}"')
    notes = project.cli("deploy").stderr
    assert "`cannery canister migrate tally nns` moves it." in notes
    assert f"tally has the id {project.id()}, and cannery.toml says {LEDGER}." in notes
    assert net.subnet_of(project.id()).name == "app"

    project.declare(other={})
    configure(project, f'{TWO}[canisters.other]\nid = "{LEDGER}"')
    assert "canisters.other.id: The canister ledger" in project.refuses("deploy", status=1)


def test_other_subnets_take_a_reset(deployed):
    assert "subnet" not in deployed.cli("canister", "status", "tally").stdout
    deployed.declare(tally={}, new={})
    configure(deployed, f'network.profile = "2025-10"\n{TWO}[canisters.new]\nsubnet = "nns"')
    said = deployed.cli("deploy", status=1).stderr
    assert "nns (system, 4 nodes), but the network was made with 0 (application, 13 nodes)" in said
    assert "profile 2025-10, but the network was made with 2026-08" in said
    assert "Error: cannery.toml: canisters.new.subnet: The network was made without" in said

    deployed.cli("stop")
    with deployed.cli.spawn("start") as running:
        try:
            assert "Starting" in running.stderr.readline()
            assert "`cannery reset`" in running.stderr.readline()
            assert control.find(deployed.network).pid == running.pid
        finally:
            running.send_signal(signal.SIGINT)
            running.communicate(timeout=60)
    assert "`cannery reset`" in deployed.cli("call", "tally", "total").stderr

    deployed.cli("reset")
    assert "`cannery reset`" not in deployed.cli("deploy").stderr
    subnets = control.status(deployed.network)["subnets"]
    found = [(it["name"], it["profile"], it["canisters"]) for it in subnets]
    assert found == [("app", "2025-10", 1), ("nns", "2025-10", 1)]


def test_flags_beat_the_file_and_a_running_network_is_not_changed(project):
    configure(project, "[network]\ntiming = 'instant'\nreplicas = 2")
    project.cli("start", "--detach", "--timing", "mainnet", "--replicas", 1)
    assert running_with(project) == ("mainnet", 1)
    assert "mainnet timing, not instant, and 1 replica, not 2" in project.refuses("start", status=1)
    assert project.cli("fault", "slow", 0).stderr == ""
    lines = project.cli("status").stdout.splitlines()
    assert lines[2].split() == ["timing", "mainnet"]
    assert lines[4].endswith("(application, 13 nodes)")
    assert not any("replica" in it for it in lines)

    project.cli("stop")
    project.cli("deploy")
    assert running_with(project) == ("instant", 2)


def test_a_wrong_file_starts_nothing(project):
    configure(project, '[network]\n"\\u001b[2J" = 1')
    for command in ("start", "deploy"):
        assert project.refuses(command, status=1).startswith(r"cannery.toml: network.\x1b[2J: ")
    assert not project.network.exists()
