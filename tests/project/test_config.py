"""`cannery.toml`, and the subnets in `icp.yaml`."""

import pytest

from cannery import Network, Principal, Subnet
from cannery.errors import ProjectError, UsageError
from cannery.project.config import MAX_SUBNETS, PROFILES
from cannery.project.manifest import load_project, load_wishes
from cannery_emulator.plan import Plan, SubnetPlan

LEDGER = "ryjl3-tyaaa-aaaaa-aaaba-cai"
CANISTERS = "canisters: [{name: kv, build: {steps: []}}, {name: ledger, build: {steps: []}}]\n"
LOCAL = f"{CANISTERS}networks:\n  - name: local\n    mode: managed\n    "
SUBNET = "[[network.subnets]]\n"
FULL = f"""# café
[network]
timing = "mainnet"
replicas = 4
profile = "2025-10"
{SUBNET}{SUBNET}name = "nns"
kind = "system"
nodes = 40
[canisters.ledger]
subnet = "nns"
id = "{LEDGER}"
"""

MISTAKES = [
    ("[netwrok]", "netwrok: Unknown key. Did you mean 'network'?"),
    ("network = 1", "network: Expected a table"),
    ("[network]\nreplica = 4", "network.replica: Unknown key. Did you mean 'replicas'?"),
    ("network.timing = 'Mainnet'", "network.timing: There is no timing called 'Mainnet'. Did"),
    ("network.timing = 1", "network.timing: Expected text in quotes."),
    ("network.profile = '2026-8'", "network.profile: There is no profile called '2026-8'. Did"),
    ("network.replicas = 14", "network.replicas: A subnet has 1 to 13 replicas, not 14."),
    ("network.replicas = true", "network.replicas: A subnet has 1 to 13 replicas"),
    ("network.replicas = '4'", "network.replicas: Expected a whole number, without quotes."),
    ("network.subnets = []", "network.subnets: A network has 1 to 32 subnets, not 0."),
    (SUBNET * 33, "network.subnets: A network has 1 to 32 subnets, not 33."),
    ("[network.subnets]", "network.subnets: Expected a list of tables, each under a [[header]]"),
    (f"{SUBNET}nodes = 0", "network.subnets[0].nodes: A subnet has 1 to 100 nodes, not 0."),
    (f"{SUBNET}{SUBNET}kind = 'sytem'", "network.subnets[1].kind: There is no kind of subnet"),
    (f"{SUBNET}name = '1'", "network.subnets[0].name: '1' cannot name a subnet."),
    (f"{SUBNET}name = 'a'\n" * 2, "network.subnets[1].name: The name 'a' is used twice."),
    ("[canisters.legder]", "canisters.legder: The project has no such canister. Did you mean 'led"),
    ("canisters.kv.subnet = 1", "canisters.kv.subnet: There is no subnet '1'. There is: 0."),
    ("canisters.kv.subnet = true", "canisters.kv.subnet: Expected a subnet's name"),
    (
        f"{SUBNET}name = 'europe'\n[canisters.kv]\nsubnet = 'eruope'",
        "canisters.kv.subnet: There is no subnet 'eruope'. Did you mean 'europe'?",
    ),
    ("canisters.kv.id = 'ryjl3'", "canisters.kv.id: 'ryjl3'"),
    ("canisters.kv.id = 'aaaaa-aa'", "canisters.kv.id: aaaaa-aa is not an id that a canister"),
    ("canisters.kv.id = 'lxzze-o7777-77777-aaaaa-cai'", "canisters.kv.id: lxzze-o7777-77777"),
    (
        f"canisters.kv.id = '{LEDGER}'\ncanisters.ledger.id = '{LEDGER}'",
        "canisters.ledger.id: kv has that id too.",
    ),
    ("\nnetwork.timing = mainnet", "This is not valid TOML: Invalid value (at line 2,"),
    ("a = " + "[" * 2000, "This is nested too deeply."),
]


@pytest.fixture
def root(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    write("icp.yaml", CANISTERS)
    return tmp_path


def test_the_file_is_optional(root):
    assert load_wishes(root).plan() == Plan()
    assert load_project().placements == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_key_is_read_however_the_file_was_saved(root, write, encoding, line_end):
    write("cannery.toml", FULL.replace("\n", line_end).encode(encoding))
    subnets = SubnetPlan(), SubnetPlan("nns", "system", 40)
    assert load_wishes(root).plan() == Plan(subnets, "2025-10", "mainnet", 4)
    assert load_project().placements["ledger"][:2] == ("nns", Principal(LEDGER))


@pytest.mark.parametrize(("content", "message"), MISTAKES, ids=[it for _, it in MISTAKES])
def test_a_mistake_is_named_by_file_and_key(root, write, content, message):
    write("cannery.toml", content.encode())
    with pytest.raises(ProjectError) as raised:
        load_project()
    assert str(raised.value).startswith(f"cannery.toml: {message}")


def test_the_limits_are_those_of_the_core():
    with pytest.raises(UsageError, match=f"There are {' and '.join(PROFILES)}\\.$"):
        Network(profile="none")
    with pytest.raises(UsageError, match=f"1 to {MAX_SUBNETS} subnets"):
        Network([Subnet()] * (MAX_SUBNETS + 1))


def test_subnets_may_come_from_icp_yaml(root, write):
    write("icp.yaml", f"{LOCAL}subnets: [system, fiduciary]\n    nns: false\n    version: v1")
    write("cannery.toml", "canisters.kv.subnet = 1")
    expected = SubnetPlan(None, "system", 13), SubnetPlan(None, "fiduciary", 34)
    assert load_wishes(root).subnets == expected
    project = load_project()
    assert (project.unsupported, project.placements["kv"].subnet) == ((), "1")


def test_a_kind_that_we_lack_is_refused_unless_cannery_toml_has_subnets(root, write):
    write("icp.yaml", f"{LOCAL}subnets: [application, sns]")
    assert "kv" in load_project().canisters
    with pytest.raises(ProjectError, match=r"5: networks\[0\].subnets\[1\]: .* not support sns"):
        load_wishes(root)
    write("cannery.toml", f"{SUBNET}nodes = 4")
    assert load_wishes(root).subnets == (SubnetPlan(nodes=4),)


@pytest.mark.parametrize(
    ("line", "meant"), [("subnet: [system]", "subnets"), ("subnets: [sytem]", "system")]
)
def test_a_near_miss_in_icp_yaml_gets_a_suggestion(root, write, line, meant):
    write("icp.yaml", LOCAL + line)
    with pytest.raises(ProjectError, match=f"icp.yaml:5: .* Did you mean '{meant}'"):
        load_wishes(root)


def test_a_slip_in_a_canister_does_not_keep_the_network_down(root, write):
    write("icp.yaml", "canisters: [{name: kv, biuld: {}}]")
    assert load_wishes(root).plan() == Plan()
