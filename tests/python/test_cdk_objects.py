import pytest

from cannery import Network, Reject
from support.cdk import SOURCES

SHOP = SOURCES / "shop.py"


@pytest.fixture(scope="module")
def deployed():
    net = Network()
    shop = net.deploy(SHOP, "Tins")
    shop.supply("cod", 5)
    return net, shop


@pytest.fixture
def world(deployed):
    with deployed[0].rollback():
        yield deployed


def test_the_decorated_methods_are_the_interface(world):
    _, shop = world

    assert dir(shop) == ["heartbeats", "id", "misspell", "sell", "state", "supply", "visit"]


def test_fields_survive_an_upgrade_with_what_was_changed_across_awaits(world):
    net, shop = world
    shop.visit()
    shop.sell(["cod", "cod"])
    with pytest.raises(Reject, match="no eel"):
        shop.sell(["cod", "eel"])

    net.upgrade(shop, SHOP, "unread")

    till = {"cash": 3, "busy": False}
    assert shop.state() == ("shop Tins again", [("cod", 2)], ["cod"] * 3, till)
    assert shop.visit() == 2


def test_an_async_heartbeat(world):
    net, shop = world

    net.tick(5)

    assert shop.heartbeats() == 3


def test_an_attribute_that_is_no_field_is_refused(world):
    _, shop = world

    with pytest.raises(Reject, match="Shop has no field `nmae`"):
        shop.misspell()


def test_an_incompatible_field_fails_the_upgrade_by_name(world, write):
    net, shop = world
    changed = write("shop.py", SHOP.read_text().replace("    name: str\n", "    name: bytes\n"))

    with pytest.raises(Reject, match=r"\bname\b"):
        net.upgrade(shop, changed, "unread")

    assert shop.state()[0] == "shop Tins"
