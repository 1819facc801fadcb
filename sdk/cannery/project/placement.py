"""Creates canisters where `cannery.toml` puts them, and tells of those that are elsewhere."""

from collections.abc import Collection, Mapping

from cannery.errors import UsageError
from cannery.network import install
from cannery.network.client import DEFAULT_CYCLES
from cannery.network.remote import Connection
from cannery.project.config import Placement
from cannery.project.model import Project
from cannery.project.site import Site
from cannery.project.stage import Stage
from cannery.project.subnets import find_subnet, labels
from cannery_emulator.values import Principal

_CONNECTED_CYCLES = 2 * 10**12  # as under `icp`


def default_cycles(site: Site) -> int:
    return _CONNECTED_CYCLES if site.is_connected else DEFAULT_CYCLES


def check(
    stage: Stage, project: Project, new: Collection[str], existing: Mapping[str, Principal]
) -> None:
    for name, wanted in project.placements.items():
        if name in existing:
            _note_stray(stage, name, existing[name], wanted)
        elif name in new:
            _check_free(stage, wanted)


def beside_the_others(stage: Stage, project: Project) -> Principal | None:
    """The subnet of a connected environment's canisters: calls within one are far quicker."""
    assert isinstance(stage.net, Connection)
    first = next((it for name, it in stage.ids.read().items() if name in project.canisters), None)
    return stage.net._subnet_id_of(first.id) if first else None


def _check_free(stage: Stage, placement: Placement) -> None:
    """Raises if a new canister cannot go there."""
    if placement.subnet is not None and _place(stage, placement) is None:
        raise placement.place.at("subnet").error(
            f"The network was made without a subnet {placement.subnet}. `cannery reset` makes a "
            "new one."
        )
    if placement.id is not None and stage.net._exists(placement.id):
        raise placement.place.at("id").error(
            f"The canister {stage.label(placement.id)} has that id. `cannery canister delete "
            f"{placement.id}` frees it."
        )


def create(stage: Stage, placement: Placement | None, cycles: int) -> Principal:
    net = stage.net
    if placement is None:
        return install.create(net, cycles)
    wanted = placement.id
    if not wanted and placement.fallback and not net._exists(placement.fallback):
        wanted = placement.fallback
    return install.create(net, cycles, None, _place(stage, placement), wanted)


def _note_stray(stage: Stage, name: str, canister: Principal, placement: Placement) -> None:
    file, net = placement.place.file.name, stage.net
    if placement.id not in (None, canister):
        stage.note(
            f"{name} has the id {canister}, and {file} says {placement.id}. An id cannot change: "
            f"`cannery canister delete {name}` wipes the canister, and a deploy makes it anew."
        )
    wanted, actual = _place(stage, placement), net._host_of(canister)
    if wanted is not None and actual is not None and wanted != actual:
        host = labels(it.name for it in net.subnets)[actual]
        stage.note(
            f"{name} is on subnet {host}, and {file} says {placement.subnet}. "
            f"`cannery canister migrate {name} {placement.subnet}` moves it."
        )


def _place(stage: Stage, placement: Placement) -> int | None:
    """`None` if it names no subnet, or one that the network lacks."""
    if placement.subnet is None:
        return None
    try:
        return find_subnet(placement.subnet, [it.name for it in stage.net.subnets])
    except UsageError:
        return None
