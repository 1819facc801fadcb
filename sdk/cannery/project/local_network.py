"""The network called `local` in `icp.yaml`, of which Cannery takes the subnets."""

from difflib import get_close_matches
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from cannery.errors import ProjectError, suggest
from cannery.project.config import CONFIG, check_count
from cannery.project.document import Place
from cannery_emulator.plan import KINDS, SubnetPlan

_OTHER_KINDS = "verified-application", "bitcoin", "nns", "sns"
# The file cannot give a size, and the size of mainnet's is what sets its fees apart.
_FIDUCIARY_NODES = 34


class _Fields(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    mode: Literal["managed", "connected"]
    subnets: list[str] | None = None
    version: object = None  # of `icp`'s launcher, which Cannery takes the place of


class LocalNetwork(NamedTuple):
    subnets: tuple[SubnetPlan, ...] | None = None
    refusal: ProjectError | None = None
    """Why no network can be made with those subnets."""
    unsupported: tuple[tuple[str, Place], ...] = ()
    """Whatever else it asks for."""


def read_local_network(value: object, place: Place) -> LocalNetwork:
    fields = place.check(value, _Fields)
    if fields.mode != "managed":
        return LocalNetwork(unsupported=(("connecting the local network elsewhere", place),))
    unsupported = []
    for key, item in (fields.model_extra or {}).items():
        if get_close_matches(key, ["subnets"]):
            raise place.at(key).error("Unknown key. Did you mean 'subnets'?")
        if item not in (None, [], "false"):
            unsupported.append((f"{key!r} in the local network", place.at(key)))
    if not fields.subnets:
        return LocalNetwork(unsupported=tuple(unsupported))

    check_count(fields.subnets, place.at("subnets"))
    refusal = None
    for index, kind in enumerate(fields.subnets):
        item = place.at("subnets", index)
        if kind in _OTHER_KINDS:
            refusal = refusal or item.error(
                f"Cannery does not support {kind} subnets, only: {', '.join(KINDS)}. Remove this, "
                f"or list the subnets in {CONFIG}."
            )
        elif kind not in KINDS:
            raise item.error(f"There is no kind of subnet called {kind!r}. {suggest(kind, KINDS)}")
    sized = {"fiduciary": SubnetPlan(kind="fiduciary", nodes=_FIDUCIARY_NODES)}
    subnets = tuple(sized.get(kind, SubnetPlan(kind=kind)) for kind in fields.subnets)
    return LocalNetwork(subnets, refusal, tuple(unsupported))
