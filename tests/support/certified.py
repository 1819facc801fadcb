"""Certified pages and canister signatures, made as the specifications say, for website.py."""

from base64 import b64encode
from hashlib import sha224, sha256

import cbor2

from support.cdk import SOURCES
from support.envelopes import Key, hash_of

WEBSITE = SOURCES / "website.py"
HTML = [("content-type", "text/html")]
_EXPRESSION = (
    "default_certification(ValidationArgs{certification:Certification{"
    "no_request_certification:Empty{},response_certification:ResponseCertification{"
    "response_header_exclusions:ResponseHeaderList{headers:[]}}}})"
)
_CANISTER_SIGNATURE_OID = bytes.fromhex("060a2b0601040183b8430102")


def put(site, *chunks, status=200, headers=HTML, proof=None):
    site.put({"status": status, "headers": headers, "chunks": list(chunks), "proof": proof})


def publish(site, *chunks, path="/", status=200, headers=HTML):
    """Serves a page under version 2 of response verification, and returns what `put` took."""
    headers = [*headers, ("ic-certificateexpression", _EXPRESSION)]
    covered = hash_of({**dict(headers), ":ic-cert-status": status})
    response = hash_of(covered + hash_of(b"".join(chunks)))
    place = ["http_expr", *path.split("/")[1:], "<$>"]
    tree = _certify(site, [*place, hash_of(_EXPRESSION), b"", response], b"")
    proof = f"tree=:{_base64(tree)}:, expr_path=:{_base64(place)}:, version=2"
    page = {"status": status, "headers": headers, "proof": proof}
    put(site, *chunks, **page)
    return page


def publish_legacy(site, body):
    tree = _certify(site, ["http_assets", "/"], hash_of(body))
    put(site, body, proof=f"tree=:{_base64(tree)}:")


class CanisterKey(Key):
    """`site` signs, in the name of `claimed` if that is given."""

    def __init__(self, site, seed=bytes(32), claimed=None):
        self._site, self._seed = site, seed
        canister = bytes(claimed or site.id)
        self.public = der(_CANISTER_SIGNATURE_OID, bytes([len(canister)]) + canister + seed)
        self.principal = sha224(self.public).digest() + b"\x02"

    def sign(self, message):
        tree = _certify(self._site, ["sig", hash_of(self._seed), hash_of(message)], b"")
        return self_described({"certificate": self._site.certificate(), "tree": tree})


def _certify(site, path, value):
    """A tree with one leaf, whose root is now the site's certified data."""
    tree, root = [3, value], _tagged(b"ic-hashtree-leaf", value)
    for step in reversed(path):
        label = step.encode() if isinstance(step, str) else step
        tree, root = [2, label, tree], _tagged(b"ic-hashtree-labeled", label + root)
    site.certify(root)
    return tree


def _tagged(domain, data):
    return sha256(bytes([len(domain)]) + domain + data).digest()


def der(algorithm, key):
    """A `SubjectPublicKeyInfo`."""

    def wrap(tag, content):
        size = len(content)
        return bytes([tag, size] if size < 128 else [tag, 0x82, *size.to_bytes(2)]) + content

    return wrap(0x30, wrap(0x30, algorithm) + wrap(0x03, b"\x00" + key))


def self_described(value):
    return cbor2.dumps(cbor2.CBORTag(55799, value))


def _base64(value):
    return b64encode(self_described(value)).decode()
