"""PocketIC's kinds of subnet as Cannery's, and the subnet that a call goes to.

A subnet's name holds its PocketIC kind, so a saved instance needs nothing besides its checkpoint.
"""

from collections.abc import Mapping
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple

from cannery import Network, Principal, Subnet
from cannery.pocket_ic import wire
from cannery.pocket_ic.errors import Refusal, unsupported
from cannery_emulator import _native

_Range = tuple[int, int]


class _Kind(NamedTuple):
    name: str
    kind: str
    nodes: int
    mainnet_ids: tuple[_Range, ...] = ()


# In the order in which PocketIC hands out ranges, so that canisters get the ids they have there.
_KINDS = {
    "nns": _Kind("NNS", "system", 40, ((0, 6), (8, 0xF_FFFF))),
    "sns": _Kind("SNS", "application", 34, ((0x200_0000, 0x20F_FFFF),)),
    "ii": _Kind("II", "system", 34, ((7, 7), (0x210_0000, 0x21F_FFFF))),
    "fiduciary": _Kind("Fiduciary", "fiduciary", 34, ((0x230_0000, 0x23F_FFFF),)),
    "bitcoin": _Kind("Bitcoin", "system", 13, ((0x1A0_0000, 0x1AF_FFFF),)),
    "test_threshold_keys": _Kind(
        "TestThresholdKeys", "application", 13, ((0x1D0_0000, 0x1DF_FFFF),)
    ),
    "system": _Kind("System", "system", 13),
    "application": _Kind("Application", "application", 13),
    "verified_application": _Kind("VerifiedApplication", "application", 13),
}
# PocketIC adds a subnet when a canister is created at a mainnet id that none of its own has. A
# network's subnets are fixed, so this one has those ids from the start, and is listed when in use.
_SPARE = "mainnet"
_MAINNET_IDS = 2**32
_MAX_SUBNETS = 31
_MANAGEMENT = Principal("aaaaa-aa")


def subnets_for(
    config: Mapping[str, wire.SubnetSpec | list[wire.SubnetSpec] | None],
) -> list[dict[str, Any]]:
    """As a genesis lists them."""
    specs = {key: it if isinstance(it, list) else [it] for key, it in config.items() if it}
    for key, of_kind in specs.items():
        if key not in _KINDS:
            raise unsupported(f"`{key}` subnets")
        for spec in of_kind:
            _check(spec)
    kinds = {
        f"{key}-{number}": kind
        for key, kind in _KINDS.items()
        for number in range(len(specs.get(key, ())))
    }
    if len(kinds) > _MAX_SUBNETS:
        raise unsupported(f"more than {_MAX_SUBNETS} subnets in an instance")
    if kinds:
        taken = sorted(it for kind in kinds.values() for it in kind.mainnet_ids)
        kinds[_SPARE] = _KINDS["application"]._replace(mainnet_ids=_gaps(taken))
    return [kind._replace(name=name)._asdict() for name, kind in kinds.items()]


def _gaps(taken: list[_Range]) -> tuple[_Range, ...]:
    neighbours = pairwise([(-1, -1), *taken, (_MAINNET_IDS, _MAINNET_IDS)])
    return tuple((end + 1, start - 1) for (_, end), (start, _) in neighbours if end + 1 < start)


def _check(spec: wire.SubnetSpec) -> None:
    if spec.state_config != "New":
        raise unsupported(
            f"a subnet's state `{', '.join(spec.state_config)}`",
            "It cannot read a replica's files. A whole instance can be kept in a `state_dir`.",
        )
    if spec.instruction_config != "Production":
        raise unsupported("the `Benchmarking` instruction limits")
    if spec.cost_schedule != "Normal":
        raise unsupported("the `Free` cost schedule", "A system subnet charges nothing.")
    if spec.subnet_admins:
        raise unsupported("`subnet_admins`")


def _key_of(subnet: Subnet) -> str:
    """A checkpoint from elsewhere has names of its own, and goes by its kinds."""
    key = (subnet.name or "").rpartition("-")[0]
    return key if key in _KINDS else subnet.kind


class Topology:
    def __init__(self, net: Network) -> None:
        self._net = net
        preferred = "application", "verified_application", "system"
        candidates = (
            it
            for key in preferred
            for it in net.subnets
            if _key_of(it) == key and it.name != _SPARE
        )
        self._default = next(candidates, net.subnets[0])

    def describe(self) -> dict[str, Any]:
        configs = {}
        for subnet, facts in zip(self._net.subnets, self._net._describe_subnets(), strict=True):
            if subnet.name == _SPARE and not facts["canisters"]:
                continue
            configs[facts["id"]] = {
                "subnet_kind": _KINDS[_key_of(subnet)].name,
                "subnet_admins": None,
                "cost_schedule": "Normal",
                "subnet_seed": list(sha256(facts["id"].encode()).digest()),
                "instruction_config": "Production",
                "canister_ranges": [
                    {"start": _canister_id(first), "end": _canister_id(last)}
                    for first, last in facts["ranges"]
                ],
            }
        default = _canister_id(self._fact(self._default, "first_canister_id"))
        return {"subnet_configs": configs, "default_effective_canister_id": default}

    def place_of(self, subnet_id: Principal) -> int:
        for place, subnet in enumerate(self._net.subnets):
            if subnet.id == subnet_id:
                return place
        raise Refusal(f"SubnetNotFound({subnet_id})")

    def route(self, call: wire.Call) -> tuple[Subnet, Principal]:
        """The subnet, and an id on it."""
        named = {} if call.effective_principal == "None" else call.effective_principal
        is_creation = (
            call.canister_id == _MANAGEMENT
            and call.method == "provisional_create_canister_with_cycles"
        )
        about = _native.effective_canister(bytes(call.canister_id), call.method, call.payload)
        canister = Principal.from_bytes(about) if about else named.get("CanisterId")
        if "SubnetId" in named:
            subnet = self._net.subnets[self.place_of(named["SubnetId"])]
        elif is_creation and canister in (None, _MANAGEMENT):
            subnet = self._default
        elif canister is None:
            raise Refusal(
                f'BadIngressMessage("The call to {call.method} names no canister, so it needs an '
                'effective principal.")'
            )
        elif self._net._host_of(canister) is None:
            raise Refusal(
                f'BadIngressMessage("Canister {canister} does not belong to any subnet.")'
            )
        else:
            subnet = self._net.subnet_of(canister)
        return subnet, Principal(self._fact(subnet, "last_canister_id"))

    def _fact(self, subnet: Subnet, name: str) -> str:
        fact: str = self._net._facts[self._net.subnets.index(subnet)][name]
        return fact


def _canister_id(text: str) -> dict[str, str]:
    return {"canister_id": wire.encode(Principal(text))}
