import pytest

from cannery import Subnet
from cannery.faults import Crash

pytestmark = pytest.mark.cannery(subnets=[Subnet(), Subnet()], timing="mainnet")

BASKET = ["tea", "jam", "bread", "jam", "tea", "tea"]


@pytest.fixture(autouse=True)
def _apart(net, given):
    net.migrate(given["catalog"], 1)


def test_total(canister, given):
    """The total follows the catalog's prices"""
    for basket, wanted in ((BASKET, 21), ([], 0)):
        found = canister.total(basket)
        assert found == wanted, f"{basket} costs {wanted}, and total replied {found}."
    given["catalog"].set_price("tea", 10)
    found = canister.total(BASKET)
    assert found == 42, (
        f"Tea went up to 10, so the basket costs 42, and total replied {found}. "
        "Ask the catalog each time."
    )


def test_speed(canister):
    """Six items take about as long as one"""
    one, six = canister.total.call(["tea"]), canister.total.call(BASKET)
    one.result(), six.result()
    assert six.latency < 1.5 * one.latency, (
        f"One item took {one.latency:.1f} s, and six took {six.latency:.1f} s. Each await waits "
        f"for consensus on both subnets, so make the trip once.\n\n{six.trace}"
    )


def test_crashes(net, canister):
    """The till works with 4 of its subnet's 13 nodes down"""
    with net.inject(*map(Crash, range(4))):
        found = canister.total(BASKET)
    assert found == 21, f"The basket costs 21, and total replied {found}."
