"""Each path that the specification lets `read_state` ask for, at each of its four endpoints."""

from hashlib import sha224, sha256

import cbor2
import pytest

from cannery import Principal
from support.envelopes import NO_ARGUMENTS, Key, content, envelope, hash_of, lookup
from support.tally import tally

ENDPOINTS = [(version, kind) for version in (2, 3) for kind in ("canister", "subnet")]


class Reader:
    """An endpoint of the second subnet. In a path, `far`, `root` and `kv` stand for ids."""

    def __init__(self, http, net, kv, version, kind):
        self.http, self.version, self.kind = http, version, kind
        root, far = (it.id for it in net.subnets)
        self.ids = {"root": bytes(root), "far": bytes(far), "kv": bytes(kv.id)}
        self.url = f"/api/v{version}/{kind}/{kv.id if kind == 'canister' else far}"

    def labels(self, path):
        return [self.ids.get(it, it.encode()) for it in path.split("/") if it]

    def ask(self, *paths, key=None):
        request = content("read_state", key, paths=list(map(self.labels, paths)))
        return self.http.post(f"{self.url}/read_state", content=envelope(request, key))

    def certificate(self, *paths, key=None):
        response = self.ask(*paths, key=key)
        assert response.status_code == 200, response.text
        return cbor2.loads(response.content)["certificate"]

    def read(self, path, *, asking=None, key=None):
        return lookup(self.certificate(asking or path, key=key), *self.labels(path))

    def refuses(self, *paths, key=None):
        return self.ask(*paths, key=key).is_client_error


@pytest.fixture(scope="module")
def kv(net):
    return net.deploy(tally(), subnet=net.subnets[1])


@pytest.fixture(params=ENDPOINTS, ids=str)
def reader(request, http, net, kv):
    return Reader(http, net, kv, *request.param)


def natural(leb128):
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(leb128))


def node_of(http, canister):
    query = content("query", None, canister_id=bytes(canister.id), arg=NO_ARGUMENTS)
    body = envelope(query | {"method_name": "total"}, None)
    answer = http.post(f"/api/v3/canister/{canister.id}/query", content=body)
    return cbor2.loads(answer.content)["signatures"][0]["identity"]


def test_the_time_comes_unasked_with_a_delegation_for_the_subnet(reader):
    certificate = reader.certificate()
    delegation = cbor2.loads(certificate)["delegation"]

    assert lookup(certificate, "time")
    assert delegation["subnet_id"] == reader.ids["far"]
    key = lookup(delegation["certificate"], *reader.labels("subnet/far/public_key"))
    assert key == reader.read("subnet/far/public_key")
    assert "delegation" not in cbor2.loads(delegation["certificate"])


def test_boundary_nodes_can_be_asked_for(reader):
    fields = ["", "a", "a/domain", "a/ipv4_address", "a/ipv6_address"]
    assert not reader.refuses(*(f"api_boundary_nodes/{it}" for it in fields))


@pytest.mark.parametrize("asking", [None, "subnet/root", "subnet"])
def test_anyone_reads_a_subnets_key_and_type(reader, root_key, asking):
    assert reader.read("subnet/root/public_key", asking=asking) == root_key
    assert reader.read("subnet/root/type", asking=asking) == b"application"


def test_only_the_answering_subnets_nodes_are_revealed(reader, http, net, kv):
    reader.ids["ours"] = node_of(http, kv)
    reader.ids["theirs"] = node_of(http, net.deploy(tally(), subnet=net.subnets[0]))

    for asking in (None, "subnet/far/node/ours", "subnet/far/node", "subnet"):
        key = reader.read("subnet/far/node/ours/public_key", asking=asking)
        assert sha224(key).digest() + b"\x02" == reader.ids["ours"]
    assert reader.read("subnet/root/node/theirs/public_key", asking="subnet") is None


def test_v3_has_the_old_form_of_ranges_only_for_the_root_subnet(reader):
    path = "subnet/far/canister_ranges"
    assert reader.read("subnet/root/canister_ranges")
    if reader.version == 2:
        ((first, last),) = cbor2.loads(reader.read(path))
        assert first <= reader.ids["kv"] <= last
    else:
        assert reader.refuses(path)
        assert reader.read(path, asking="subnet") is None


def test_the_new_form_of_ranges_is_for_subnet_endpoints_and_one_subnet(reader, http):
    if reader.kind == "canister":
        assert reader.refuses("canister_ranges/far")
        return
    ((first, last),) = http.get("/_/status").json()["subnets"][1]["ranges"]
    reader.ids["first"] = bytes(Principal(first))
    shard = reader.read("canister_ranges/far/first", asking="canister_ranges/far")
    assert list(map(list, cbor2.loads(shard))) == [[reader.ids["first"], bytes(Principal(last))]]
    assert reader.refuses("canister_ranges/far", "canister_ranges/root")


def test_metrics_are_for_the_subnets_own_endpoints(reader, http, kv):
    assert reader.refuses("subnet/root/metrics")
    if reader.kind == "canister":
        assert reader.refuses("subnet/far/metrics")
        return
    kv.total.submit().result()
    # The replica numbers the fields that the specification names.
    canisters, size, cycles, updates = cbor2.loads(reader.read("subnet/far/metrics")).values()
    assert canisters == http.get("/_/status").json()["subnets"][1]["canisters"]
    assert min(size, cycles[0], updates) > 0


def test_a_canisters_facts_are_for_its_own_endpoints(reader, controller):
    facts = "module_hash", "controllers", "canister_creation_timestamp", "last_install_timestamp"
    paths = [f"canister/kv/{it}" for it in (*facts, "metadata/candid:service")]
    if reader.kind == "subnet":
        assert all(reader.refuses(it, key=controller) for it in paths)
        return
    module_hash, controllers, created, installed, _ = map(reader.read, paths)
    assert module_hash == sha256(tally()).digest()
    assert list(cbor2.loads(controllers)) == [controller.principal]
    assert 0 < natural(created) < natural(installed) <= natural(reader.read("time"))
    assert reader.read("canister/kv/metadata/absent") is None


def test_a_rejected_call_is_read_by_its_sender_where_it_was_sent(reader, http, kv):
    key = Key()
    call = content("call", key, canister_id=bytes(kv.id), method_name="refuse", arg=NO_ARGUMENTS)
    http.post(f"/api/v4/canister/{kv.id}/call", content=envelope(call, key)).raise_for_status()
    reader.ids |= {"id": hash_of(call), "unknown": bytes(32)}
    fields = "status", "reject_code", "reject_message", "error_code", "reply"
    paths = [f"request_status/id/{it}" for it in fields]

    assert all(reader.refuses(it, key=Key()) for it in (*paths, "request_status/id"))
    assert reader.read("request_status/unknown/status") is None
    assert reader.refuses("request_status/id", "request_status/unknown", key=key)
    if reader.kind == "subnet":
        assert reader.refuses("request_status/id", key=key)
    else:
        read = [reader.read(it, key=key) for it in paths]
        assert read == [b"rejected", b"\x04", b"no thanks", b"IC0406", None]


def test_no_other_path_can_be_asked_for(reader, controller):
    reader.ids["not text"] = b"\xff"
    for path in [
        "",
        "time/now",
        "canister",
        "canister/kv/certified_data",
        "canister/kv/metadata/not text",
        "canister_ranges",
        "request_status",
        "streams",
    ]:
        assert reader.refuses(path, key=controller), path


def test_a_request_has_at_most_1000_paths(reader):
    assert not reader.refuses(*["time"] * 1000)
    assert reader.refuses(*["time"] * 1001)
