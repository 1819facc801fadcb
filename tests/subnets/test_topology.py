"""Which subnets a network can have, and where its canisters go."""

import cbor2
import pytest

from cannery import Network, Principal, Subnet, UsageError
from support.envelopes import lookup
from support.penpal import MODULE, Penpal
from support.shorthand import UNROUTABLE, T, rejected
from support.wat import canister, query

LEDGER = "ryjl3-tyaaa-aaaaa-aaaba-cai"
CKBTC = "mxzaz-hqaaa-aaaar-qaada-cai"
MIXED = [Subnet(), Subnet(34, "fiduciary", "big"), Subnet(40, "system", "nns")]


@pytest.fixture
def net():
    return Network(MIXED)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (list, "1 to 32 subnets, not 0"),
        (lambda: [Subnet()] * 33, "1 to 32 subnets, not 33"),
        (lambda: [Subnet(0)], "1 to 100 nodes, not 0"),
        (lambda: [Subnet(101)], "1 to 100 nodes, not 101"),
        (lambda: [Subnet(True)], "1 to 100 nodes, not True"),
        (lambda: [Subnet(kind="sytem")], "no kind of subnet called 'sytem'.*system"),
        (lambda: [Subnet(name="7up")], "cannot name a subnet"),
        (lambda: [Subnet(name="a"), Subnet(name="a")], "Two subnets are called a"),
        (Subnet, "is a list of `Subnet`"),
        (lambda: [13], "is a list of `Subnet`"),
    ],
)
def test_an_impossible_topology_is_refused_with_the_reason(make, reason, tmp_path):
    with pytest.raises(UsageError, match=reason):
        Network(make(), state_dir=tmp_path / "state")
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("option", [{"timing": "fast"}, {"lag": -1}, {"lag": 1001}, {"lag": 0.5}])
def test_other_options_are_checked(option):
    with pytest.raises(UsageError, match=f"`{next(iter(option))}` is"):
        Network(**option)


def test_the_extremes_work(timing):
    net = Network([Subnet(100), *[Subnet(1)] * 31], timing=timing)
    first, last = Penpal.deploy(net, 0), Penpal.deploy(net, 31)
    first.send(last).result()
    assert last.letters() == [1]
    assert len({it.id for it in net.subnets}) == 32


def test_a_subnet_goes_by_its_place_name_id_or_object(net):
    big = net.subnets[1]
    assert (big.nodes, big.kind, big.name) == (34, "fiduciary", "big")
    for subnet in (1, "big", big, big.id, str(big.id), MIXED[1]):
        assert net.subnet_of(net.deploy(MODULE, subnet=subnet)) == big
    assert net.subnet_of(net.deploy(MODULE)) == net.subnets[0]


@pytest.mark.parametrize("subnet", [3, -1, True, "bog", Subnet(), Principal.named("alice")])
def test_an_unknown_subnet_is_refused(net, subnet):
    before = net.state_hash()
    with pytest.raises(UsageError, match="is not one of this network's `subnets`"):
        net.deploy(MODULE, subnet=subnet)
    assert net.state_hash() == before


def test_each_subnet_numbers_its_canisters_in_a_range_of_its_own(net):
    def index(subnet):
        return int.from_bytes(bytes(net.deploy(MODULE, subnet=subnet).id)[:8])

    first = 0xFFFF_FFFF_FFE0_0000
    found = [index(subnet) - first for subnet in (0, 1, 2, 1, 0)]
    assert found == [0, -(2**20), -(2**21), 1 - 2**20, 1]


def test_an_id_in_no_range_has_no_route(net):
    with pytest.raises(UsageError, match="No subnet of this network hosts"):
        net.subnet_of(UNROUTABLE)
    with rejected(4, "No route to canister"):
        Penpal.deploy(net, 1).send(UNROUTABLE).result()


@pytest.mark.parametrize(
    ("wanted", "subnet", "home"), [(LEDGER, None, 2), (CKBTC, None, 0), (CKBTC, "big", 1)]
)
def test_a_canister_can_have_its_mainnet_id(net, wanted, subnet, home):
    pal = Penpal.deploy(net, subnet, canister_id=wanted)
    assert (str(pal.id), net.subnet_of(pal)) == (wanted, net.subnets[home])
    for number in range(3):
        Penpal.deploy(net, number).send(pal, number).result()
    assert pal.letters() == [0, 1, 2]


def test_an_id_that_is_taken_or_not_mainnets_is_refused(net):
    net.deploy(MODULE, canister_id=LEDGER)
    with pytest.raises(UsageError, match="already"):
        net.deploy(MODULE, canister_id=LEDGER, subnet=0)
    assert net.subnet_of(LEDGER).name == "nns"
    for wanted in (Principal.named("alice"), "aaaaa-aa", "lxzze-o7777-77777-aaaaa-cai"):
        with pytest.raises(UsageError, match="not an id that a canister can have on mainnet"):
            net.deploy(MODULE, canister_id=wanted)


def test_fees_follow_the_subnet(net):
    pals = [Penpal.deploy(net, subnet, cycles=10 * T) for subnet in range(3)]
    calls = [pal.write(1) for pal in pals]
    net.settle()
    small, big, system = (call.cycles for call in calls)
    assert big == pytest.approx(small * 34 / 13, rel=1e-4)
    assert (small > 0, system, net.balance(pals[2])) == (True, 0, 10 * T)


WITNESS = canister(
    query(
        "certificate",
        "(call $data_certificate_copy (i32.const 0) (i32.const 0) (call $data_certificate_size))",
        "(call $reply (i32.const 0) (call $data_certificate_size))",
    )
)


def test_only_the_root_subnet_certifies_without_a_delegation(net):
    def certificate(witness):
        return cbor2.loads(net.query(witness, "certificate"))

    witness, big = net.deploy(WITNESS), bytes(net.subnets[1].id)
    assert "delegation" not in certificate(witness)

    net.migrate(witness, "big")
    delegation = certificate(witness)["delegation"]
    ranges = lookup(delegation["certificate"], "subnet", big, "canister_ranges")
    assert delegation["subnet_id"] == big
    assert (bytes(witness.id),) * 2 in cbor2.loads(ranges)
    first = cbor2.loads(ranges)[0][0]
    assert lookup(delegation["certificate"], "canister_ranges", big, first) == ranges
