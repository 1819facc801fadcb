"""Signatures that are CBOR, as trees to be changed."""

from dataclasses import dataclass

import cbor2

from fuzz.mutations import Packed

SELF_DESCRIBED = b"\xd9\xd9\xf7"


@dataclass(frozen=True)
class Raw:
    """CBOR that no encoder would write."""

    data: bytes


def to_cbor(value):
    def write(encoder, it):
        encoder.write(it.data) if isinstance(it, Raw) else encoder.encode(bytes(it))

    return SELF_DESCRIBED + cbor2.dumps(value, default=write)


def laid_open(value):
    """Signatures of passkeys and canisters are CBOR, and so are the certificates in those."""
    match value:
        case bytes() if value.startswith(SELF_DESCRIBED):
            return Packed(laid_open(cbor2.loads(value[3:])), to_cbor)
        case dict():
            return {key: laid_open(it) for key, it in value.items()}
        case list():
            return [laid_open(it) for it in value]
    return value


class Site:
    """The probe, as a canister that signs."""

    def __init__(self, net, canister):
        self.id = canister
        self.certify = lambda root: net.update(canister, "certify", root)
        self.certificate = lambda: net.query(canister, "certificate")
