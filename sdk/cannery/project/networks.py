"""A network as `icp.yaml` defines it."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from cannery.errors import ProjectError, suggest
from cannery.project.config import CONFIG, check_count
from cannery.project.document import Place, nearest
from cannery.project.fields import Section, Url
from cannery.project.site import RootKey, Site, connected
from cannery_emulator.plan import KINDS, SubnetPlan

_OTHER_KINDS = "verified-application", "bitcoin", "nns", "sns"
# The file cannot give a size, and the size of mainnet's is what sets its fees apart.
_FIDUCIARY_NODES = 34

_AS_A_CANISTER = f"add the canisters as pre-built ones, with their mainnet ids in {CONFIG}"
_ELSEWHERE = "start that network with `icp`, and list it as a connected one"
_WAYS_ROUND = {
    "ii": _AS_A_CANISTER,
    "nns": _AS_A_CANISTER,
    "artificial-delay-ms": f'set `timing = "mainnet"` in {CONFIG}',
}


class _Mode(BaseModel):
    mode: Literal["managed", "connected"]


class _Gateway(Section):
    bind: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, lt=2**16)] | None = None
    domains: list[str] = Field(default_factory=list)


class _Managed(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    mode: str
    subnets: list[str] | None = None
    gateway: _Gateway | None = None
    version: object = None  # of `icp`'s launcher, which Cannery takes the place of


def _root_key(text: str) -> str:
    if not re.fullmatch("mainnet|fetch|[0-9a-fA-F]{266}", text):
        raise ValueError("Expected mainnet, fetch, or a key of 266 hex digits.")
    return text


class _Connected(Section):
    name: str
    mode: str
    url: Url | None = None
    api_url: Url | None = Field(None, alias="api-url")
    http_gateway_url: Url | None = Field(None, alias="http-gateway-url")
    root_key: Annotated[str, AfterValidator(_root_key)] = Field(alias="root-key")

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        self._require_one_of("url", "api_url")
        return self


class Managed(NamedTuple):
    """What is asked of the network that Cannery runs."""

    subnets: tuple[SubnetPlan, ...] | None = None
    port: int | None = None
    refusal: ProjectError | None = None
    """Why no network can be made with those subnets."""
    unsupported: tuple[ProjectError, ...] = ()
    """Whatever else it asks for."""


def read_site(environment: str, name: str, value: object, place: Place) -> Site:
    if place.check(value, _Mode).mode == "managed":
        return Site(environment, name)
    fields = place.check(value, _Connected)
    words: dict[str, RootKey] = {"mainnet": "mainnet", "fetch": "fetch"}
    key = words.get(fields.root_key) or bytes.fromhex(fields.root_key)
    return connected(environment, name, str(fields.url or fields.api_url), key)


def read_managed(value: object, place: Place) -> Managed:
    """A connected network asks for nothing."""
    if place.check(value, _Mode).mode != "managed":
        return Managed()
    fields = place.check(value, _Managed)
    gateway = fields.gateway or _Gateway()
    unsupported = []
    for key, item in (fields.model_extra or {}).items():
        if (meant := nearest(key, [*_Managed.model_fields, *_WAYS_ROUND])) not in (None, key):
            raise place.at(key).error(f"Unknown key. Did you mean {meant!r}?")
        if item not in (None, [], "false", "False", "FALSE"):
            way_round = _WAYS_ROUND.get(key, _ELSEWHERE)
            unsupported.append(place.at(key).refusal(f"{key!r} in a network", way_round))
    if gateway.bind not in ("127.0.0.1", "localhost"):
        bind = place.at("gateway", "bind")
        unsupported.append(bind.refusal("addresses other than 127.0.0.1", "use a tunnel"))
    if gateway.domains:
        domains = place.at("gateway", "domains")
        unsupported.append(domains.refusal("custom domains", "use <canister>.localhost"))
    subnets, refusal = (
        _subnets(fields.subnets, place.at("subnets")) if fields.subnets else (None, None)
    )
    return Managed(subnets, gateway.port, refusal, tuple(unsupported))


def _subnets(kinds: list[str], place: Place) -> tuple[tuple[SubnetPlan, ...], ProjectError | None]:
    check_count(kinds, place)
    refusal = None
    for index, kind in enumerate(kinds):
        item = place.at(index)
        if kind in _OTHER_KINDS:
            feature = f"{kind} subnets, only: {', '.join(KINDS)}"
            refusal = refusal or item.refusal(feature, f"list the subnets in {CONFIG}")
        elif kind not in KINDS:
            raise item.error(f"There is no kind of subnet called {kind!r}. {suggest(kind, KINDS)}")
    sized = {"fiduciary": SubnetPlan(kind="fiduciary", nodes=_FIDUCIARY_NODES)}
    return tuple(sized.get(kind, SubnetPlan(kind=kind)) for kind in kinds), refusal
