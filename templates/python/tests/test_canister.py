from cannery import Network

CANISTER = "{{name}}"


def test_lookup_finds_what_was_inserted():
    kv = Network().deploy(CANISTER)

    kv.insert("a", 1)

    assert kv.lookup("a") == 1
    assert kv.lookup("b") is None


def test_data_survives_an_upgrade():
    net = Network()
    kv = net.deploy(CANISTER)
    kv.insert("a", 1)

    net.upgrade(kv, CANISTER)

    assert kv.lookup("a") == 1
