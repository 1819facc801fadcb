"""Senders that sign through a canister or an authenticator, and forgeries of both."""

import json
from base64 import urlsafe_b64encode
from hashlib import sha224, sha256

import cbor2
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

from support import wat
from support.certified import CanisterKey, der, self_described
from support.envelopes import NO_ARGUMENTS, Key, content, envelope

_COSE_OID = bytes.fromhex("060a2b0601040183b8430101")
_ECDSA = ec.ECDSA(hashes.SHA256())
_PKCS1 = padding.PKCS1v15(), hashes.SHA256()
SCHEMES = "ES256", "RS256", "EdDSA"


class Passkey(Key):
    """A WebAuthn authenticator. The numbers are COSE's."""

    def __init__(self, scheme):
        if scheme == "ES256":
            self._secret, self._how = ec.generate_private_key(ec.SECP256R1()), [_ECDSA]
            point = self._secret.public_key().public_numbers()
            cose = {1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)}
        elif scheme == "RS256":
            self._secret, self._how = rsa.generate_private_key(65537, 2048), _PKCS1
            modulus = self._secret.public_key().public_numbers().n
            cose = {1: 3, 3: -257, -1: modulus.to_bytes(256), -2: b"\x01\x00\x01"}
        else:
            self._secret, self._how = ed25519.Ed25519PrivateKey.generate(), []
            cose = {1: 1, 3: -8, -1: 6, -2: self._secret.public_key().public_bytes_raw()}
        self.public = der(_COSE_OID, cbor2.dumps(cose))
        self.principal = sha224(self.public).digest() + b"\x02"

    def sign(self, message):
        challenge = urlsafe_b64encode(message).decode().rstrip("=")
        client = json.dumps({"type": "webauthn.get", "challenge": challenge, "origin": "a"})
        data = bytes(37)
        signature = self._secret.sign(data + sha256(client.encode()).digest(), *self._how)
        fields = {"authenticator_data": data, "client_data_json": client, "signature": signature}
        return self_described(fields)


@pytest.fixture
def send(http, kv):
    def send(key, kind="query", method="whoami", **options):
        request = content(kind, key, canister_id=bytes(kv.id), method_name=method, arg=NO_ARGUMENTS)
        body = envelope(request, key, **options)
        return http.post(f"/api/v3/canister/{kv.id}/{kind}", content=body)

    return send


def assert_heard(response, key):
    assert response.status_code == 200, response.text
    assert key.principal in response.content


def assert_refused(response):
    assert response.status_code in (400, 403), response.content


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_passkey_signs_requests_and_delegations(send, scheme):
    key, session = Passkey(scheme), Key()
    assert_heard(send(key), key)
    assert_heard(send(key, "call", signer=session, sender_delegation=[key.delegate(session)]), key)

    assert_refused(send(key, signer=Passkey(scheme)))
    assert_refused(send(key, sender_sig=key.sign(b"another challenge")))
    assert_refused(send(key, sender_sig=b"\xa0"))


def test_a_canister_signs_requests_and_delegations(send, site):
    key, session = CanisterKey(site), Key()
    assert_heard(send(key), key)
    assert_heard(send(key, "call", signer=session, sender_delegation=[key.delegate(session)]), key)


def test_a_canister_signature_is_good_for_one_canister_seed_and_message(send, site, kv):
    key = CanisterKey(site)
    assert_refused(send(CanisterKey(site, claimed=kv.id)))
    assert_refused(send(key, signer=CanisterKey(site, b"another seed")))
    assert_refused(send(key, sender_sig=key.sign(b"another message")))


def test_a_canister_signature_needs_the_subnets_signature(send, site):
    class Forger(CanisterKey):
        def sign(self, message):
            signed = cbor2.loads(super().sign(message))
            certificate = dict(cbor2.loads(signed["certificate"]))
            delegation = cbor2.loads(certificate["delegation"]["certificate"])
            certificate["signature"] = delegation["signature"]
            return self_described({**signed, "certificate": self_described(certificate)})

    assert_refused(send(Forger(site)))


def test_only_the_senders_signing_canister_vouches_for_it(http, net, site):
    size = "(call $msg_caller_info_data_size)"
    copy = f"(call $msg_caller_info_data_copy (iN.const 0) (iN.const 0) {size})"
    reply = f"(call $reply (iN.const 0) {size})"
    parrot = net.deploy(wat.canister(wat.query("info", copy, reply))).id
    key = CanisterKey(site)
    vouched = {"info": b"adult", "signer": bytes(site.id)}
    vouched["sig"] = key.sign(b"\x0eic-sender-info" + b"adult")

    def ask(sender, kind="query", **changes):
        fields = {"canister_id": bytes(parrot), "method_name": "info", "arg": b""}
        request = content(kind, sender, **fields, sender_info=vouched | changes)
        return http.post(f"/api/v3/canister/{parrot}/{kind}", content=envelope(request, sender))

    assert cbor2.loads(ask(key).content)["reply"]["arg"] == b"adult"
    assert b"adult" in ask(key, "call").content
    assert_refused(ask(key, info=b"admin"))
    assert_refused(ask(key, signer=bytes(parrot)))
    assert_refused(ask(CanisterKey(site, b"another seed")))
    assert_refused(ask(Key()))
