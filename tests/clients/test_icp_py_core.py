"""`icp-py-core`, with certificates and query signatures verified."""

import sys
from hashlib import sha256
from types import SimpleNamespace

import cbor2
import pyblst
import pytest
from icp_agent import Agent, Client, system_state
from icp_canister import Canister
from icp_certificate import certificate
from icp_core.errors import ReplicaReject
from icp_identity import DelegateIdentity, Identity

from support.certified import CanisterKey
from support.envelopes import Key
from support.tally import tally

# Of G2, compressed, from the IETF's draft on pairing-friendly curves.
_GENERATOR = bytes.fromhex(
    "93e02b6052719f607dacd3a088274f65596bd0d09920b61ab5da61bbdc7f5049334cf11213945d57e5ac7d055d04"
    "2b7e024aa2b2f08f0a91260805272dc51051c6e47ad4fa403b02b4510b647ae3d1770bac0326a805bbefd48056c8"
    "c121bdb8"
)


class _Signature:
    def __init__(self, compressed):
        self._point = pyblst.BlstP1Element().uncompress(compressed)

    def core_verify(self, key, _hash_first, message, domain, _augmentation):
        hashed = pyblst.BlstP1Element().hash_to_group(message, domain)
        signed = pyblst.miller_loop(self._point, _point_of_g2(_GENERATOR))
        return pyblst.final_verify(signed, pyblst.miller_loop(hashed, key))


def _point_of_g2(compressed):
    return pyblst.BlstP2Element().uncompress(compressed)


@pytest.fixture(autouse=True)
def blst(monkeypatch):
    """The client wants blst's SWIG binding, which is not on PyPI. This is blst through another."""
    names = {"P1_Affine": _Signature, "P2_Affine": _point_of_g2, "Pairing": None}
    monkeypatch.setitem(sys.modules, "blst", SimpleNamespace(**names, BLST_SUCCESS=True))


@pytest.fixture(autouse=True)
def cbor_as_in_version_5(monkeypatch):
    """cbor2 6 makes tuples under the self-describing tag, where the client insists on lists."""
    loads = cbor2.loads
    monkeypatch.setattr(cbor2, "loads", lambda data: loads(data.removeprefix(b"\xd9\xd9\xf7")))


@pytest.fixture
def connect(url, root_key, monkeypatch):
    # It checks certificates against this constant, whatever `root_key=` says.
    monkeypatch.setattr(certificate, "IC_ROOT_KEY", root_key)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda identity: Agent(
        identity, Client(url), root_key=root_key, verify_query_signatures=True
    )


def delegated(key):
    session = Key()
    return DelegateIdentity(Identity(session.seed().hex()), key.chain_in_json(session, "#x"))


IDENTITIES = {
    "anonymous": lambda site: Identity(anonymous=True),
    "ed25519": lambda site: Identity(),
    "secp256k1": lambda site: Identity(type="secp256k1"),
    "p256, by delegation": lambda site: delegated(Key("p256")),
    "a canister, by delegation": lambda site: delegated(CanisterKey(site)),
}


@pytest.mark.parametrize("make", IDENTITIES.values(), ids=IDENTITIES)
def test_each_kind_of_sender_calls_and_queries(connect, kv, site, make):
    identity = make(site)
    actor = Canister(connect(identity), str(kv.id), auto_fetch_candid=True)

    assert actor.add(2)[0]["value"] == 2
    assert str(actor.whoami()[0]["value"]) == str(identity.sender())
    with pytest.raises(ReplicaReject, match="no thanks"):
        actor.refuse()


def test_it_reads_the_state_tree(connect, net, kv, controller, root_key):
    agent, canister = connect(Identity()), str(kv.id)
    root, far = (str(it.id) for it in net.subnets)

    assert system_state.canister_module_hash(agent, canister) == sha256(tally()).hexdigest()
    assert [it.bytes for it in system_state.canister_controllers(agent, canister)] == [
        controller.principal
    ]
    assert system_state.subnet_public_key_direct(agent, root) == root_key.hex()
    assert system_state.subnet_public_key_direct(agent, far) != root_key.hex()


def test_it_believes_nothing_under_another_root_key(connect, net, kv, monkeypatch):
    agent = connect(Identity())
    other = system_state.subnet_public_key_direct(agent, str(net.subnets[1].id))
    monkeypatch.setattr(certificate, "IC_ROOT_KEY", bytes.fromhex(other))

    with pytest.raises(Exception, match=r"(?i)verification"):
        system_state.canister_module_hash(agent, str(kv.id))
