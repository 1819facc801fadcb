"""Requests and certificates as the interface specification has them, with no agent's help."""

import os
import time
from hashlib import sha224, sha256

import cbor2
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils

NO_ARGUMENTS = b"DIDL\x00\x00"
_SECP256K1_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
_CURVES = {"secp256k1": ec.SECP256K1, "p256": ec.SECP256R1}


def in_seconds(seconds):
    return time.time_ns() + seconds * 10**9


def hash_of(value):
    """The representation-independent hash."""
    match value:
        case dict():
            value = b"".join(sorted(hash_of(key) + hash_of(it) for key, it in value.items()))
        case list():
            value = b"".join(map(hash_of, value))
        case str():
            value = value.encode()
        case int():
            groups = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
            value = bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])
    return sha256(value).digest()


class Key:
    def __init__(self, scheme="ed25519"):
        self.scheme = scheme
        if scheme == "ed25519":
            self._secret = ed25519.Ed25519PrivateKey.generate()
        else:
            self._secret = ec.generate_private_key(_CURVES[scheme]())
        self.public = self._secret.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.principal = sha224(self.public).digest() + b"\x02"

    def pem(self):
        sec1 = serialization.PrivateFormat.TraditionalOpenSSL
        form = serialization.PrivateFormat.PKCS8 if self.scheme == "ed25519" else sec1
        return self._secret.private_bytes(
            serialization.Encoding.PEM, form, serialization.NoEncryption()
        )

    def seed(self):
        """An Ed25519 key's secret."""
        return self._secret.private_bytes_raw()

    def sign(self, message):
        if self.scheme == "ed25519":
            return self._secret.sign(message)
        r, s = utils.decode_dss_signature(self._secret.sign(message, ec.ECDSA(hashes.SHA256())))
        if self.scheme == "secp256k1":
            s = min(s, _SECP256K1_ORDER - s)
        return r.to_bytes(32) + s.to_bytes(32)

    def delegate(self, to, **fields):
        delegation = {"pubkey": to.public, "expiration": in_seconds(600), **fields}
        signature = self.sign(b"\x1aic-request-auth-delegation" + hash_of(delegation))
        return {"delegation": delegation, "signature": signature}

    def chain_in_json(self, to, number_format="x"):
        """A delegation in the form that the JavaScript and Python agents read."""
        delegation, signature = self.delegate(to).values()
        expiration = format(delegation["expiration"], number_format)
        fields = {"pubkey": to.public.hex(), "expiration": expiration}
        signed = {"delegation": fields, "signature": signature.hex()}
        return {"delegations": [signed], "publicKey": self.public.hex()}


def content(kind, key, **fields):
    """With no key, the sender is anonymous."""
    sender = key.principal if key else b"\x04"
    common = {"sender": sender, "ingress_expiry": in_seconds(240), "nonce": os.urandom(8)}
    return {"request_type": kind, **common, **fields}


def envelope(content, key, *, signer=None, **fields):
    """`signer` signs in place of `key`, by delegation or by mistake."""
    if key:
        signature = (signer or key).sign(b"\x0aic-request" + hash_of(content))
        fields = {"sender_pubkey": key.public, "sender_sig": signature, **fields}
    return cbor2.dumps(cbor2.CBORTag(55799, {"content": content, **fields}))


def lookup(certificate, *path):
    """The leaf at `path` in a certificate's tree, or `None`."""
    tree = cbor2.loads(certificate)["tree"]
    for label in path:
        tree = dict(_labelled(tree)).get(label.encode() if isinstance(label, str) else label)
        if tree is None:
            return None
    return tree[1] if tree[0] == 3 else None


def _labelled(tree):
    if tree[0] == 1:
        yield from _labelled(tree[1])
        yield from _labelled(tree[2])
    elif tree[0] == 2:
        yield tree[1], tree[2]
