import pytest

from cannery_emulator import control
from support.tally import eventually

CONFIG = """
network.subnets = [{name = "app"}, {name = "small", nodes = 4}]
canisters.bare.subnet = "small"
"""


@pytest.fixture(scope="module")
def two_subnets(shared):
    (shared.root / "cannery.toml").write_text(CONFIG)
    shared.cli("reset")
    shared.cli("deploy")
    return shared


@pytest.fixture
def served(two_subnets):
    yield two_subnets
    for subnet in range(2):
        control.order(two_subnets.network, "heal", subnet=subnet, fault=None)


def test_it_never_starts_the_network(project):
    assert "not running" in project.refuses("fault", "crash", 0, status=1)
    assert not project.network.exists()


def test_one_fault_too_many_halts_a_subnet_until_it_is_healed(served):
    first = served.cli("fault", "crash", 0, "--subnet", "small")
    assert first.stdout == "subnet small: node 0 has crashed\n"
    assert "no effect under instant timing" in first.stderr

    second = served.cli("fault", "two-faced", 1, "--subnet", 1)
    halt = "Subnet small has halted: it needs 3 of its 4 nodes"
    assert (halt in second.stdout, second.stderr) == (True, "")
    assert halt in served.refuses("call", "bare", "add", "--update", status=1)
    status = served.cli("status").stdout.partition("subnet small")[2]
    assert halt in status
    assert "fault         node 1 is two-faced" in status

    assert "Subnet small has resumed." in served.cli("fault", "heal", "crash", 0).stdout
    served.cli("call", "bare", "add", "--update")
    left = {"subnet": 1, "kind": "two-faced", "node": 1}
    assert served.json("fault", "list") == {"faults": [left], "halted": []}


def test_each_kind_is_listed_and_healed(served):
    assert "no effect" in served.cli("fault", "slow", 1, 2, "--seconds", 0.5).stderr
    assert "no effect" in served.cli("fault", "load", 50, "--bytes", 9).stderr
    assert served.cli("fault", "stall", "small").stderr == ""
    for words in (["silent", 3], ["partition", 5, 4], ["crowd", 6, "--subnet", "small"]):
        served.cli("fault", *words)

    stall = {"subnet": 0, "kind": "stall", "to": 1}
    assert served.json("fault", "heal", "stall", "small")["healed"] == [stall]
    crowd = {"subnet": 1, "kind": "crowd", "canisters": 6}
    assert served.json("fault", "heal", "--subnet", "small")["healed"] == [crowd]
    assert served.json("fault", "heal")["healed"] == [
        {"subnet": 0, "kind": "slow", "node": 1, "seconds": 0.5},
        {"subnet": 0, "kind": "slow", "node": 2, "seconds": 0.5},
        {"subnet": 0, "kind": "silent", "node": 3},
        {"subnet": 0, "kind": "partition", "nodes": [4, 5]},
        {"subnet": 0, "kind": "load", "updates_per_second": 50, "instructions": 10**6, "bytes": 9},
    ]
    assert served.cli("fault", "list").stdout == "There are no faults.\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("crash 0 13", "Subnet app has no node 13. Its nodes are 0 to 12."),
        ("crash 0 --subnet smal", "Did you mean 'small'?"),
        ("stall app", "a stream goes to another subnet"),
        ("heal crash 3", "There is no fault `crash 3`."),
        ("diverge 0", "It takes three replicas"),
    ],
)
def test_misuse_changes_nothing(served, line, message):
    assert message in served.refuses("fault", *line.split())
    assert [it["faults"] for it in control.status(served.network)["subnets"]] == [[], []]


def test_a_replica_that_diverges_is_named_and_replaced(project):
    project.cli("start", "--detach", "--replicas", 3)
    assert project.json("fault", "diverge", 1) == {"subnet": 0, "replica": 1}
    eventually(lambda: any(it["restarts"] for it in control.status(project.network)["subnets"]))
    replicas = project.cli("status").stdout.split("  replica ")[1:]
    assert ["restarts 1" in it for it in replicas] == [False, True, False]
    assert "Replica 1 diverged at height" in replicas[1]
