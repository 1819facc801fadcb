"""Loads `cannery.toml`, which holds the settings that only Cannery has."""

import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field, PlainValidator
from pydantic_core import ErrorDetails

from cannery.errors import ProjectError, UsageError, suggest
from cannery.files import read_text, shown
from cannery.network.subnets import Subnet
from cannery.project.document import Place, toml_cause
from cannery.project.fields import Section
from cannery.project.subnets import find_subnet
from cannery_emulator.plan import (
    KINDS,
    MAX_NODES,
    MAX_QUERY_CACHE_MIB,
    MAX_QUERY_WORKERS,
    MAX_REPLICAS,
    SHARDINGS,
    TIMINGS,
    QueryPlan,
    SubnetPlan,
)
from cannery_emulator.values import Principal, is_whole

CONFIG = "cannery.toml"
# The core knows these too, but could not name the file and the key.
PROFILES = "2026-08", "2025-10"
MAX_SUBNETS = 32

_WORDING = {
    "model_type": "Expected a table, under a [header] in single brackets.",
    "dict_type": "Expected a table, under a [header] in single brackets.",
    "list_type": "Expected a list of tables, each under a [[header]] in double brackets.",
    "string_type": "Expected text in quotes.",
}


@dataclass(frozen=True)
class _Key(Place):
    """A key of a TOML file. Its parser does not tell lines."""

    def child(self, key: str | int) -> Self:
        step = f"[{key}]" if isinstance(key, int) else f".{key}"
        return replace(self, field=f"{self.field}{step}".removeprefix("."))

    def error(self, message: str) -> ProjectError:
        return ProjectError(": ".join(filter(None, [shown(self.file), self.field, message])))

    def _explain(self, problem: ErrorDetails) -> ProjectError:
        if wording := _WORDING.get(problem["type"]):
            return self.at(*problem["loc"]).error(wording)
        return super()._explain(problem)


def _one_of(what: str, known: Sequence[str]) -> AfterValidator:
    def check(word: str) -> str:
        if word not in known:
            raise ValueError(f"There is no {what} called {word!r}. {suggest(word.lower(), known)}")
        return word

    return AfterValidator(check)


def _count(what: str, most: int, *, of: str = "A subnet has", least: int = 1) -> PlainValidator:
    def check(value: object) -> object:
        if isinstance(value, str):
            raise ValueError("Expected a whole number, without quotes.")
        if not is_whole(value, least, most):
            raise ValueError(f"{of} {least} to {most} {what}, not {value}.")
        return value

    return PlainValidator(check)


def _subnet_name(name: str) -> str:
    try:
        Subnet(name=name)
    except UsageError as error:
        raise ValueError(str(error)) from None
    return name


def _subnet_reference(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("Expected a subnet's name in quotes, or its place, from 0.")
    return value


def _mainnet_id(text: object) -> Principal:
    if not isinstance(text, str):
        raise ValueError(_WORDING["string_type"])
    try:
        canister = Principal(text)
    except UsageError as error:
        raise ValueError(str(error)) from None
    raw = bytes(canister)
    if (raw[:4], raw[8:]) != (bytes(4), b"\x01\x01"):
        raise ValueError(f"{text} is not an id that a canister can have on mainnet.")
    return canister


class _Subnet(Section):
    name: Annotated[str, AfterValidator(_subnet_name)] | None = None
    kind: Annotated[str, _one_of("kind of subnet", KINDS)] = SubnetPlan().kind
    nodes: Annotated[int, _count("nodes", MAX_NODES)] = SubnetPlan().nodes


class _Queries(Section):
    cache_mib: Annotated[int, _count("MiB", MAX_QUERY_CACHE_MIB, of="The cache has", least=0)] = (
        QueryPlan().cache_mib
    )
    workers: Annotated[int, _count("workers", MAX_QUERY_WORKERS, of="A replica has")] = (
        QueryPlan().workers
    )
    sharding: Annotated[str, _one_of("sharding", SHARDINGS)] = QueryPlan().sharding


class _Network(Section):
    timing: Annotated[str, _one_of("timing", TIMINGS)] | None = None
    replicas: Annotated[int, _count("replicas", MAX_REPLICAS)] | None = None
    profile: Annotated[str, _one_of("profile", PROFILES)] | None = None
    outcall_requests: (
        Annotated[int, _count("requests", MAX_NODES, of="An outcall makes", least=0)] | None
    ) = None
    queries: _Queries | None = None
    subnets: list[_Subnet] | None = None


class _Canister(Section):
    subnet: Annotated[Any, PlainValidator(_subnet_reference)] = None
    id: Annotated[Any, PlainValidator(_mainnet_id)] = None


class _File(Section):
    network: _Network = _Network()
    canisters: dict[str, _Canister] = Field(default_factory=dict)


class Placement(NamedTuple):
    """Where a canister is to be created."""

    subnet: str | None
    """A name or a place, as the command line takes it."""
    id: Principal | None
    place: Place
    fallback: Principal | None = None
    """An id to take if there is no `id`, and it is free."""


class Config:
    """A project with no such file has an empty one."""

    def __init__(self, root: Path) -> None:
        self._top = _Key(root / CONFIG, None)
        self._file = self._top.check(self._read(), _File)
        self.network = self._file.network
        self.subnets = self._subnets()

    def _read(self) -> dict[str, Any]:
        file = self._top.file
        text = read_text(file) if file.exists() or file.is_symlink() else ""
        try:
            return tomllib.loads(text)
        except ValueError as error:
            cause = toml_cause(error, text)
            raise self._top.error(f"This is not valid TOML: {error}.{cause}") from None
        except RecursionError:
            raise self._top.error("This is nested too deeply.") from None

    def _subnets(self) -> tuple[SubnetPlan, ...] | None:
        if (subnets := self.network.subnets) is None:
            return None
        place = self._top.at("network", "subnets")
        check_count(subnets, place)
        names = [it.name for it in subnets]
        for index, name in enumerate(names):
            if name and name in names[:index]:
                raise place.at(index, "name").error(f"The name {name!r} is used twice.")
        return tuple(SubnetPlan(it.name, it.kind, it.nodes) for it in subnets)

    def placements(
        self, canisters: Collection[str], subnets: Sequence[SubnetPlan]
    ) -> dict[str, Placement]:
        """By canister, checked against the canisters and the subnets that the project has."""
        found: dict[str, Placement] = {}
        for name, entry in self._file.canisters.items():
            place = self._top.at("canisters", name)
            if name not in canisters:
                raise place.error(f"The project has no such canister. {suggest(name, canisters)}")
            subnet = None if entry.subnet is None else str(entry.subnet)
            try:
                if subnet is not None:
                    find_subnet(subnet, [it.name for it in subnets])
            except UsageError as error:
                raise place.at("subnet").error(str(error)) from None
            for other, it in found.items():
                if entry.id is not None and it.id == entry.id:
                    raise place.at("id").error(f"{other} has that id too.")
            found[name] = Placement(subnet, entry.id, place)
        return found


def check_count(subnets: Collection[object], place: Place) -> None:
    if not 1 <= len(subnets) <= MAX_SUBNETS:
        raise place.error(f"A network has 1 to {MAX_SUBNETS} subnets, not {len(subnets)}.")
