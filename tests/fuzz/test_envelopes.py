"""Requests to the IC's API that are changed before they are signed, or after.

Each is answered or refused with a status of 4xx, and none that its sender did not sign is let in.
"""

import copy
from contextlib import suppress
from hashlib import sha224
from itertools import pairwise

import cbor2
import httpx
import pytest

from cannery import Identity, Network, Principal, Subnet, connect
from cannery_emulator import control
from cannery_emulator.api import _ENDPOINTS
from cannery_emulator.plan import Plan, SubnetPlan
from clients.test_signers import _COSE_OID, SCHEMES, Passkey
from fuzz.management import management_call
from fuzz.mutations import Packed, mangle, mutate
from fuzz.oracles import PANIC, capped_memory, gist
from fuzz.signatures import Raw, Site, laid_open, to_cbor
from support.certified import CanisterKey, der
from support.envelopes import Key, hash_of, in_seconds
from support.pocket_ic import ANYONE, PROBE

ODDITIES = [
    *(
        Raw(nest * 20_000 + b"\0")
        for nest in (b"\x81", b"\x9f", b"\xa1\0", b"\xc1", b"\x83\1\x81\0")
    ),
    *(Raw(head + b"\x7f" + b"\xff" * 7) for head in (b"\x5b", b"\x7b", b"\x9b", b"\xbb")),
    Raw(b"\x5f\x41a\x41b\xff"),
    Raw(b"\x61\xff"),
    Raw(b"\xf7"),
    2**64,
    -(2**64),
    bytes(40_000),
    [[b"time"]] * 1001,
    [b"a"] * 128,
]


def signature(key, domain, value):
    with suppress(TypeError):  # It has no hash, and so will not be read.
        return laid_open(key.sign(domain + hash_of(value)))
    return b""


class Host:
    def __init__(self, net):
        self.net, self.keys = net, [Key(it) for it in ("ed25519", "secp256k1", "p256")]
        self.passkeys = [Passkey(it) for it in SCHEMES]
        self.subnet = net.subnets[1]
        self.probe = net.deploy(PROBE, arg=b"", subnet=self.subnet).id
        self.snapshot = net.management.take_canister_snapshot({"canister_id": self.probe})["id"]

    def reset(self):
        pass


class InProcess(Host):
    """Senders control the canister here, since each case has a fork of its own."""

    def __init__(self):
        super().__init__(Network([Subnet(), Subnet()]))
        senders = [Principal.from_bytes(it.principal) for it in self.keys + self.passkeys]
        settings = {"controllers": [ANYONE, *senders]}
        self.net.management.update_settings({"canister_id": self.probe, "settings": settings})
        self._start = self.net

    def reset(self):
        self.net = self._start.fork()

    def in_seconds(self, seconds):
        return self.net.time_ns + seconds * 10**9

    def send(self, route, name, body):
        return self.net._core.serve(_ENDPOINTS[route], bytes(name), body)


class Served(Host):
    in_seconds = staticmethod(in_seconds)

    def __init__(self, http):
        super().__init__(connect(str(http.base_url), identity=Identity()))
        self._http = http

    def send(self, route, name, body):
        version, kind, verb = route
        response = self._http.post(f"/api/{version}/{kind}/{name}/{verb}", content=body)
        return response.status_code, response.content


@pytest.fixture(params=["in_process", "served"])
def host(request, tmp_path):
    if request.param == "in_process":
        with capped_memory():
            yield InProcess()
        return
    with capped_memory():
        url = control.start(folder := tmp_path / "network", 0, Plan((SubnetPlan(),) * 2)).url
    try:
        with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
            yield Served(http)
        assert [it["restarts"] for it in control.status(folder)["subnets"]] == [0, 0]
    finally:
        control.stop(folder)
    assert "Traceback" not in (folder / "network.log").read_text()


def some_key(draw, host):
    if draw.random() < 0.12:
        return CanisterKey(Site(host.net, host.probe), draw.randbytes(4))
    return draw.choice([Key(), *host.keys, *host.passkeys])


def bent(draw, key):
    """It signs as before, but shows another public key, and has that one's principal."""
    key = copy.copy(key)
    if isinstance(key, Passkey) and draw.random() < 0.8:
        bits = key.public.partition(_COSE_OID)[2]
        cose = mutate(draw, cbor2.loads(bits[3 if bits[1] < 128 else 5 :]), [-7, -8, -257])
        key.public = der(_COSE_OID, cbor2.dumps(cose))
    else:
        key.public = mangle(draw, key.public)
    key.principal = sha224(key.public).digest() + b"\2"
    return key


def some_request(draw, host, is_sound):
    """A route, the principal in its URL, and the fields of that kind of request."""
    route = _, kind, verb = draw.choice(list(_ENDPOINTS))
    probe, subnet = bytes(host.probe), bytes(host.subnet.id)
    name = host.probe if kind == "canister" else host.subnet.id
    if verb == "read_state":
        of_canister = [
            [b"canister", probe, b"controllers"],
            [b"canister", probe, b"metadata", b"candid:service"],
            [b"request_status", draw.randbytes(32), b"reply"],
        ]
        of_subnet = [[b"subnet", subnet, b"metrics"], [b"canister_ranges", subnet]]
        paths = [[b"time"], [b"subnet", subnet, b"node", b"", b"public_key"]]
        paths += of_canister if kind == "canister" else of_subnet
        return route, name, {"paths": draw.sample(paths, draw.randint(1, 3))}
    if kind == "subnet" or draw.random() < 0.5:
        method, arg = management_call(draw, host.probe, host.snapshot, is_sound)
        if kind == "subnet" and "create" not in method:
            return some_request(draw, host, is_sound)
        return route, name, {"canister_id": b"", "method_name": method, "arg": arg}
    method = draw.choice(["bump", "fail", "caller", "info", "certificate"])
    return route, name, {"canister_id": probe, "method_name": method, "arg": b"abc"}


def some_envelope(draw, host, verb, fields, change):
    """`change` says what is changed before it is signed."""

    def changed(part, value):
        return mutate(draw, value, ODDITIES) if change == part else value

    count = (
        draw.choice([0, 1, 1, 1, 2, 3]) if change not in ("key", "chain") else draw.randint(2, 3)
    )
    keys = list({it.public: it for it in (some_key(draw, host) for _ in range(count))}.values())
    if change == "key":
        keys[at] = bent(draw, keys[at := draw.randrange(len(keys))])
    content = {
        "request_type": verb,
        "sender": keys[0].principal if keys else b"\4",
        "ingress_expiry": host.in_seconds(200),
        "nonce": draw.randbytes(8),
        **fields,
    }
    if keys and isinstance(keys[0], CanisterKey):
        vouching = keys[0].sign(b"\x0eic-sender-info" + b"adult")
        content["sender_info"] = {"info": b"adult", "signer": bytes(host.probe), "sig": vouching}
    envelope = {"content": (content := changed("content", content))}
    for key, to in pairwise(keys):
        delegation = {"pubkey": to.public, "expiration": host.in_seconds(600)}
        if draw.random() < 0.5:
            delegation |= {"targets": [bytes(host.probe), b""], "permissions": "all"}
        delegation = changed("chain", delegation)
        signed = signature(key, b"\x1aic-request-auth-delegation", delegation)
        envelope.setdefault("sender_delegation", []).append(
            {"delegation": delegation, "signature": signed}
        )
    if keys:
        signed = signature(keys[-1], b"\x0aic-request", content)
        envelope |= {"sender_pubkey": keys[0].public, "sender_sig": signed}
    return envelope


def covered(value, like):
    """What signatures cover of an envelope that was `like` that one. Other fields are ignored."""
    match value, like:
        case _, Packed():
            return None  # Such a signature has more than one form.
        case dict(), dict():
            return {key: covered(value.get(key), it) for key, it in like.items()}
        case list(), list() if len(value) == len(like):
            return list(map(covered, value, like))
        case _, bytes() | str():
            return hash_of(value)  # A text and a blob can have the same.
    return value


def test_envelopes(cases, host):
    changes = [None, "content", "chain", "key", "envelope", "bytes", "address"]
    for draw in cases(300 if isinstance(host, InProcess) else 100):
        host.reset()
        [change] = draw.choices(changes, [1, 8, 2, 2, 5, 2, 1])
        route, name, fields = some_request(draw, host, is_sound=not change or draw.random() < 0.5)
        sent = signed = some_envelope(draw, host, route[2], fields, change)
        if change == "envelope":
            sent = mutate(draw, signed, ODDITIES)
        if change == "address":
            route = draw.choice([route, draw.choice(list(_ENDPOINTS))])
            name = Principal.from_bytes(mangle(draw, bytes(name))[:29])
        body = mangle(draw, to_cbor(sent)) if change == "bytes" else to_cbor(sent)

        status, answer = host.send(route, name, body)

        assert status in (200, 202, 400, 403, 404, 413), answer
        assert PANIC.encode() not in answer
        if status >= 400:
            assert change, answer
            cases.count(f"{change}: {status} {gist(answer.decode())[:36]}")
            continue
        if "sender_sig" in signed and "sender_sig" in sent:
            assert covered(sent, signed) == covered(signed, signed)
        assert (status == 202) == (not answer)
        cases.count(f"{change}: {status} {cbor2.loads(answer).get('status', '') if answer else ''}")
        if isinstance(host, InProcess):
            host.net.tick(2)
