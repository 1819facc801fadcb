"""Threshold keys, judged by OpenSSL, libsecp256k1 and DFINITY's JavaScript libraries."""

from hashlib import sha256
from itertools import product

import pytest
from coincurve import PublicKeyXOnly
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils
from cryptography.hazmat.primitives.hashes import SHA256

from cannery import Network, Principal, Reject, Subnet
from support.node import run_node
from support.oracle import Oracle, flood
from support.shorthand import T, rejected

NAMES = "key_1", "test_key_1", "dfx_test_key"
SCHEMES = "secp256k1", "bip340secp256k1", "ed25519"
OTHER = Principal("ryjl3-tyaaa-aaaaa-aaaba-cai")
MESSAGE = b"pay Bob"
UNROUTABLE, REFUSED = 3, 4
HALF_ORDER = 0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF5D576E7357A4501DDFE92F46681B20A0

# PocketIC's, as the crate ic-vetkeys has them.
VETKD_MASTERS = {
    "key_1": (
        "8c800b5cff00463d26e8167369168827f1e48f4d8d60f71dd6a295580f65275b"
        "5f5f8e6a792c876b2c72492136530d0710a27522ee63977a76216c3cef9e70bf"
        "cb45b88736fc62142e7e0737848ce06cbb1f45a4a6a349b142ae5cf7853561e0"
    ),
    "test_key_1": (
        "9069b82c7aae418cef27678291e7f2cb1a008a500eceba7199bffca12421b07c"
        "158987c6a22618af3d1958738b2835691028801f7663d311799733286c557c89"
        "79184bb62cb559a4d582fca7d2e48b860f08ed6641aef66a059ec891889a6218"
    ),
    "dfx_test_key": (
        "b181c14cf9d04ba45d782c0067a44b0aaa9fc2acf94f1a875f0dae801af4f803"
        "39a7e6bf8b09fcf993824c8df3080b3f1409b688ca08cbd44d2cb28db9899f4a"
        "a3b5f06b9174240448e10be2f01f9f80079ea5431ce2d11d1c8d1c775333315f"
    ),
}
# The transport key whose secret is 1: the generator of G1.
SECRET = (1).to_bytes(32)
TRANSPORT = bytes.fromhex(
    "97f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905"
    "a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb"
)


def key_id(scheme, name="key_1"):
    return {
        "curve" if scheme in ("secp256k1", "bls12_381_g2") else "algorithm": scheme,
        "name": name,
    }


def reading(scheme, name="key_1", **fields):
    """The method that gives a public key of that scheme, and a request for it."""
    if scheme == "bls12_381_g2":
        return "vetkd_public_key", {"key_id": key_id(scheme, name), "context": b"", **fields}
    method = "ecdsa_public_key" if scheme == "secp256k1" else "schnorr_public_key"
    return method, {"key_id": key_id(scheme, name), "derivation_path": [], **fields}


def signing(scheme, name="key_1", **fields):
    fields["key_id"] = key_id(scheme, name)
    if scheme == "bls12_381_g2":
        usual = {"input": b"", "context": b"", "transport_public_key": TRANSPORT}
        return "vetkd_derive_key", usual | fields
    if scheme == "secp256k1":
        usual = {"message_hash": sha256(MESSAGE).digest(), "derivation_path": []}
        return "sign_with_ecdsa", usual | fields
    return "sign_with_schnorr", {"message": MESSAGE, "derivation_path": []} | fields


def verifies(scheme, key, signature, message=MESSAGE):
    if scheme == "bip340secp256k1":
        return PublicKeyXOnly(key[1:]).verify(signature, message)
    try:
        if scheme == "ed25519":
            ed25519.Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
        else:
            der = utils.encode_dss_signature(*map(int.from_bytes, (signature[:32], signature[32:])))
            point = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256K1(), key)
            point.verify(der, message, ec.ECDSA(SHA256()))
    except InvalidSignature:
        return False
    return True


def test_public_keys_are_those_that_can_be_derived_offline(oracle):
    paths = [], [b"", b"\0\0\0\1", b"any length at all" * 9]
    found, jobs = [], []
    for scheme, name, path, owner in product(SCHEMES, NAMES, paths, (None, OTHER)):
        key = oracle.ask(*reading(scheme, name, derivation_path=path, canister_id=owner))
        assert oracle.refund == T
        found.append([key["public_key"].hex(), key["chain_code"].hex()])
        steps = [bytes(owner or oracle.canister.id), *path]
        jobs.append({"scheme": scheme, "name": name, "path": [step.hex() for step in steps]})

    assert found == run_node("keys/derive.js", jobs)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("path", [[], [b"a", b"b"], [b""] * 255], ids=len)
def test_a_signature_verifies_under_its_own_key_alone(oracle, scheme, path):
    def key(**fields):
        return oracle.ask(*reading(scheme, **{"derivation_path": path, **fields}))["public_key"]

    signature = oracle.ask(*signing(scheme, derivation_path=path))["signature"]

    assert verifies(scheme, key(), signature)
    assert not verifies(scheme, key(), signature, b"pay Eve")
    for other in {"derivation_path": [b"c"]}, {"canister_id": OTHER}, {"name": "test_key_1"}:
        assert not verifies(scheme, key(**other), signature)


def test_python_signs_with_ecdsa_and_s_is_low(oracle):
    for message in (bytes([n]) for n in range(8)):
        key, signature = oracle.canister.ecdsa("test_key_1", sha256(message).digest())

        assert verifies("secp256k1", key, signature, message)
        assert int.from_bytes(signature[32:]) <= HALF_ORDER


@pytest.mark.parametrize("scheme", SCHEMES[1:])
@pytest.mark.parametrize("message", [b"", bytes(100_000)], ids=len)
def test_python_signs_with_schnorr(oracle, scheme, message):
    assert verifies(scheme, *oracle.canister.schnorr(scheme, message, None), message)


@pytest.mark.parametrize("root", [b"", bytes(range(32))], ids=len)
def test_a_taproot_signature_is_under_the_tweaked_key(oracle, root):
    key, signature = oracle.canister.schnorr("bip340secp256k1", MESSAGE, root)

    output = PublicKeyXOnly(key[1:])
    assert not output.verify(signature, MESSAGE)
    output.tweak_add(sha256(sha256(b"TapTweak").digest() * 2 + key[1:] + root).digest())
    assert output.verify(signature, MESSAGE)


def test_vetkeys_decrypt_and_verify(oracle):
    def job(name, context, given, encrypted):
        parts = {"canister": bytes(oracle.canister.id), "context": context, "input": given}
        parts |= {"secret": SECRET, "encrypted": encrypted}
        return {"master": VETKD_MASTERS[name]} | {key: it.hex() for key, it in parts.items()}

    keys, jobs = [], []
    for name, context in product(NAMES, (b"", b"notes")):
        request = signing("bls12_381_g2", name, context=context, input=b"alice")
        jobs.append(job(name, context, b"alice", oracle.ask(*request)["encrypted_key"]))
        keys.append(oracle.ask(*reading("bls12_381_g2", name, context=context))["public_key"])
    key, encrypted = oracle.canister.vetkey(b"alice", TRANSPORT)
    jobs += (job("test_key_1", b"notes", given, encrypted) for given in (b"alice", b"bob"))

    *opened, again, wrong = run_node("keys/vetkeys.js", jobs)

    assert [it["public_key"] for it in opened] == [it.hex() for it in keys]
    assert len({it["vetkey"] for it in opened} - {None}) == 6
    assert again == opened[3] == {"public_key": key.hex(), "vetkey": again["vetkey"]}
    assert wrong["vetkey"] is None


@pytest.mark.parametrize("scheme", [*SCHEMES, "bls12_381_g2"])
@pytest.mark.parametrize(("name", "fee"), [("key_1", 26_153_846_153), ("test_key_1", 10**10)])
@pytest.mark.parametrize("nodes", [13, 34])
def test_the_fee_goes_by_the_key_and_not_by_the_callers_subnet(scheme, name, fee, nodes):
    oracle = Oracle(nodes=nodes)
    method, request = signing(scheme, name)

    oracle.ask(method, request, fee + 9)
    assert oracle.refund == 9

    text = f"{method} request sent with {fee - 1:_} cycles, but {fee:_} cycles are required."
    with rejected(REFUSED, text):
        oracle.ask(method, request, fee - 1)
    assert oracle.refund == fee - 1


def test_python_attaches_exactly_the_fee_and_it_is_in_the_bill(oracle):
    before = oracle.net.balance(oracle.canister)

    calls = [
        oracle.canister.ecdsa.call("key_1", bytes(32)),
        oracle.canister.schnorr.call("ed25519", b"", None),
        oracle.canister.vetkey.call(b"", TRANSPORT),
    ]

    paid = [(it.trace.calls[0].attached, it.trace.calls[0].refund) for it in calls]
    assert paid == [(26_153_846_153, 0), (26_153_846_153, 0), (10**10, 0)]
    assert sum(it.cycles for it in calls) == before - oracle.net.balance(oracle.canister)
    with pytest.raises(Reject, match="no key 'key_2'"):
        oracle.canister.ecdsa("key_2", bytes(32))


@pytest.mark.parametrize(
    ("scheme", "shown"),
    [
        ("secp256k1", "ecdsa:Secp256k1"),
        ("bip340secp256k1", "schnorr:Bip340Secp256k1"),
        ("ed25519", "schnorr:Ed25519"),
        ("bls12_381_g2", "vetkd:Bls12_381_G2"),
    ],
)
def test_an_unknown_key_cannot_be_routed(oracle, scheme, shown):
    for ask, problem in (reading, "unknown"), (signing, "unknown or disabled"):
        method, request = ask(scheme, "key_2")
        text = (
            f'request {method}: ChainKeyError("Requested {problem} threshold key: {shown}:key_2, '
        )
        with rejected(UNROUTABLE, text) as caught:
            oracle.ask(method, request)
        assert f"{shown}:dfx_test_key, {shown}:key_1, {shown}:test_key_1" in caught.value.message
        assert oracle.refund == T


def test_a_full_queue_refuses_the_rest(oracle):
    sender = oracle.net.deploy(flood(*signing("ed25519", "test_key_1"), 10**10, times=101))
    call = oracle.net.submit(sender, "send")

    oracle.net.settle()

    (refused,) = (it for it in call.trace.calls if it.reject)
    full = "request queue for key schnorr:Ed25519:test_key_1 is full."
    assert refused.reject.message == f"sign_with_schnorr request failed: {full}"
    assert refused.refund == 10**10


def test_a_key_on_another_subnet_signs_and_is_the_same_on_every_network(oracle):
    net = Network([Subnet(), Subnet(kind="fiduciary", nodes=34)], seed=9)
    remote = net.canister(net.management, cycles=T)
    method, request = reading("secp256k1", canister_id=OTHER)

    signed = remote.sign_with_ecdsa.call(signing("secp256k1")[1])

    key = remote.ecdsa_public_key(reading("secp256k1")[1])["public_key"]
    assert verifies("secp256k1", key, signed.result()["signature"])
    assert remote[method](request) == oracle.ask(method, request)


def taproot(size):
    return {"bip341": {"merkle_root_hash": bytes(size)}}


@pytest.mark.parametrize(
    ("asked", "code", "text"),
    [
        (signing("secp256k1", message_hash=bytes(31)), UNROUTABLE, "Error decoding candid"),
        (signing("secp256k1", derivation_path=[b""] * 256), UNROUTABLE, "maximum allowed 255"),
        (reading("ed25519", derivation_path=[b""] * 256), UNROUTABLE, "maximum allowed 255"),
        (signing("bip340secp256k1", aux=taproot(8)), REFUSED, "Invalid aux field for Bip340"),
        (signing("ed25519", aux=taproot(32)), REFUSED, "Ed25519 does not support aux input"),
        (
            signing("bls12_381_g2", transport_public_key=b"\1" * 48),
            REFUSED,
            "The provided transport public key is invalid.",
        ),
    ],
)
def test_a_bad_request_is_refused_for_free(oracle, asked, code, text):
    with rejected(code, text):
        oracle.ask(*asked)

    assert oracle.refund == T


@pytest.mark.parametrize("ask", [reading, signing])
@pytest.mark.parametrize("scheme", ["secp256k1", "ed25519", "bls12_381_g2"])
def test_a_user_cannot_ask(oracle, ask, scheme):
    method, request = ask(scheme)

    with pytest.raises(Reject, match="can not be called via ingress"):
        oracle.net.management[method](request)
