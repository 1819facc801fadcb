"""The IC's HTTP API, spoken without an agent."""

import socket
from hashlib import sha256

import cbor2
import pytest
from cryptography.hazmat.primitives.serialization import load_der_public_key

from cannery import Identity, Principal
from support.envelopes import NO_ARGUMENTS, Key, content, envelope, hash_of, in_seconds, lookup
from support.tally import eventually, tally

ONE = b"DIDL\x00\x01\x78" + (1).to_bytes(8, "little")
BLS_DER_PREFIX = bytes.fromhex(
    "308182301d060d2b0601040182dc7c0503010201060c2b0601040182dc7c05030201036100"
)


class Api:
    """The endpoints of one canister."""

    def __init__(self, http, canister):
        self.http = http
        self.id = canister.id

    def post(self, endpoint, body, version=3, through=None):
        path = f"/api/v{version}/canister/{through or self.id}/{endpoint}"
        return self.http.post(path, content=body, headers={"content-type": "application/cbor"})

    def request(self, kind, key, method, arg=NO_ARGUMENTS, **fields):
        return content(kind, key, canister_id=bytes(self.id), method_name=method, arg=arg, **fields)

    def add_one(self, key, **fields):
        return self.request("call", key, "add", ONE, **fields)

    def read_state(self, key, *path, **options):
        return self.post(
            "read_state", envelope(content("read_state", key, paths=[list(path)]), key), **options
        )

    def read(self, key, *path, **options):
        return lookup(decoded(self.read_state(key, *path, **options))["certificate"], *path)


def decoded(response):
    assert response.status_code == 200, response.text
    assert response.headers["content-type"] == "application/cbor"
    return cbor2.loads(response.content)


@pytest.fixture
def api(http, kv):
    return Api(http, kv)


@pytest.fixture
def key():
    return Key()


@pytest.fixture
def controller():
    return Key()


@pytest.fixture
def owner(controller):
    return Identity.from_pem(controller.pem())


def test_status_gives_a_bls_root_key(http):
    root_key = decoded(http.get("/api/v2/status"))["root_key"]
    assert root_key[:-96] == BLS_DER_PREFIX


def test_a_v2_call_is_accepted_and_then_polled_for(api, key):
    call = api.add_one(key)
    response = api.post("call", envelope(call, key), version=2)
    assert (response.status_code, response.content) == (202, b"")

    path = b"request_status", hash_of(call), b"reply"
    assert eventually(lambda: api.read(key, *path, version=2)) == ONE


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize("scheme", ["ed25519", "secp256k1", "p256", None])
def test_a_synchronous_call_is_answered_with_a_certificate(api, version, scheme):
    key = scheme and Key(scheme)
    call = api.request("call", key, "whoami")

    answer = decoded(api.post("call", envelope(call, key), version))

    assert answer["status"] == "replied"
    reply = lookup(answer["certificate"], "request_status", hash_of(call), "reply")
    assert reply == b"DIDL\x00\x01\x68\x01" + bytes([len(call["sender"])]) + call["sender"]


@pytest.mark.parametrize("version", [2, 3])
def test_a_query_is_signed_by_a_node_that_the_state_tree_names(api, http, key, version):
    query = api.request("query", key, "echo", ONE)

    answer = decoded(api.post("query", envelope(query, key), version))

    assert (answer["status"], answer["reply"]["arg"]) == ("replied", ONE)
    (signed,) = answer["signatures"]
    subnet = bytes(Principal(http.get("/_/status").json()["subnets"][0]["id"]))
    node_key = api.read(key, b"subnet", subnet, b"node", signed["identity"], b"public_key")
    message = {"status": "replied", "reply": {"arg": ONE}}
    message |= {"timestamp": signed["timestamp"], "request_id": hash_of(query)}
    load_der_public_key(node_key).verify(signed["signature"], b"\x0bic-response" + hash_of(message))


def test_a_request_that_is_sent_again_runs_once(api, kv, key):
    call = api.add_one(key)
    body = envelope(call, key)
    assert [api.post("call", body, 2).status_code for _ in range(3)] == [202] * 3
    for version in (3, 4):
        certificate = decoded(api.post("call", body, version))["certificate"]
        assert lookup(certificate, "request_status", hash_of(call), "reply") == ONE
    assert kv.add(0) == 1


def test_a_chain_of_delegations_speaks_for_its_first_key(api, kv, key):
    middle, last = Key("secp256k1"), Key("p256")
    chain = [key.delegate(middle), middle.delegate(last, targets=[bytes(kv.id)])]
    query = api.request("query", key, "whoami")

    body = envelope(query, key, signer=last, sender_delegation=chain)

    assert decoded(api.post("query", body))["reply"]["arg"].endswith(key.principal)


def delegated(api, key, *, by=None, **fields):
    session = Key()
    chain = [(by or key).delegate(session, **fields)]
    return envelope(api.add_one(key), key, signer=session, sender_delegation=chain)


def signed_by_another(scheme):
    def make(api, _):
        key = Key(scheme)
        return envelope(api.add_one(key), key, signer=Key(scheme))

    return make


def with_fields(**fields):
    return lambda api, key: envelope(api.add_one(key) | fields, key)


def expiring_in(seconds):
    return lambda api, key: envelope(api.add_one(key, ingress_expiry=in_seconds(seconds)), key)


REFUSED = {
    **{f"another {it} key": signed_by_another(it) for it in ("ed25519", "secp256k1", "p256")},
    "no signature": lambda api, key: envelope(api.add_one(key), None),
    "another sender's key": lambda api, key: envelope(api.add_one(key), Key()),
    "anonymous with a key": lambda api, key: envelope(api.add_one(None), key),
    "expired": expiring_in(-600),
    "expiring too late": expiring_in(3600),
    "an expired delegation": lambda api, key: delegated(api, key, expiration=in_seconds(-600)),
    "a delegation by another key": lambda api, key: delegated(api, key, by=Key()),
    "a delegation for other targets": lambda api, key: delegated(api, key, targets=[b"\x01"]),
    "a query": with_fields(request_type="query"),
    "a long nonce": with_fields(nonce=bytes(33)),
    "a long canister id": with_fields(canister_id=bytes(30)),
    "a number for a method": with_fields(method_name=1),
    "nothing": lambda api, key: b"",
    "not CBOR": lambda api, key: b"\xff{}",
    "cut short": lambda api, key: envelope(api.add_one(key), key)[:-9],
    "deep nesting": lambda api, key: b"\xa1\x61x" + b"\x81" * 100_000,
    "a length without its bytes": lambda api, key: b"\xa1\x67content\x5b" + b"\x7f" * 8,
}


@pytest.mark.parametrize("make", REFUSED.values(), ids=REFUSED)
def test_a_bad_request_gets_a_4xx_and_has_no_effect(api, kv, key, make):
    response = api.post("call", make(api, key))
    assert response.status_code in (400, 403), response.text
    assert kv.add(0) == 0


@pytest.mark.parametrize("size", [(2 << 20) + 1, 5 << 20])
@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_request_gets_a_413(api, kv, key, size, chunked):
    body = envelope(api.request("call", key, "add", ONE.ljust(size)), key)
    assert api.post("call", iter([body]) if chunked else body).status_code == 413
    assert kv.add(0) == 0


@pytest.mark.parametrize(
    "sent",
    [b"\x16\x03\x01 no HTTP\r\n\r\n", b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: x\r\n\r\n"],
)
def test_what_is_not_http_gets_a_400(http, kv, sent):
    with socket.create_connection((http.base_url.host, http.base_url.port), 120) as connection:
        connection.sendall(sent)
        assert connection.recv(12) == b"HTTP/1.1 400"
    assert kv.total() == 0


def test_the_effective_canister_id_must_be_the_canister(api, net, kv, key):
    body = envelope(api.add_one(key), key)
    other = net.deploy(tally()).id
    for through in (other, "2vxsx-fae", "nonsense"):
        assert api.post("call", body, through=through).status_code == 400
    path = b"canister", bytes(kv.id), b"module_hash"
    assert api.read_state(key, *path, through=other).status_code == 400
    assert kv.add(0) == 0


def test_only_its_sender_reads_a_requests_status(api, key):
    call = api.add_one(key)
    decoded(api.post("call", envelope(call, key)))
    path = b"request_status", hash_of(call), b"status"

    assert api.read(key, *path) == b"replied"
    assert [api.read_state(it, *path).status_code for it in (Key(), None)] == [403, 403]


def test_only_a_controller_reads_private_metadata(api, kv, key, controller):
    canister = b"canister", bytes(kv.id)
    assert api.read(None, *canister, b"module_hash") == sha256(tally()).digest()
    assert api.read(None, *canister, b"metadata", b"candid:service").startswith(b"service")
    assert api.read(controller, *canister, b"metadata", b"secret") == b"for controllers"

    assert api.read_state(key, *canister, b"metadata", b"secret").status_code == 403
    assert api.read_state(key, *canister, b"metadata").is_client_error
    assert api.read_state(key, *canister).is_client_error


def test_costs_are_found_by_request_id(api, http, key):
    call = api.add_one(key)
    assert http.get(f"/_/calls/{hash_of(call).hex()}").status_code == 404
    decoded(api.post("call", envelope(call, key)))

    assert http.get(f"/_/calls/{hash_of(call).hex()}").json()["calls"][0]["method"] == "add"
    assert http.get("/_/calls/nonsense").status_code == 400
