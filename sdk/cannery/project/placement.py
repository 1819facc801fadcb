"""Creates canisters where `cannery.toml` puts them, and tells of those that are elsewhere."""

from cannery.errors import UsageError
from cannery.network import install
from cannery.network.client import DEFAULT_CYCLES
from cannery.project.config import Placement
from cannery.project.subnets import find_subnet, labels
from cannery.project.workspace import Workspace
from cannery_emulator.values import Principal


def check_free(workspace: Workspace, placement: Placement) -> None:
    """Raises if a new canister cannot go there."""
    if placement.subnet is not None and _place(workspace, placement) is None:
        raise placement.place.at("subnet").error(
            f"The network was made without a subnet {placement.subnet}. `cannery reset` makes a "
            "new one."
        )
    if placement.id is not None and workspace.net._exists(placement.id):
        raise placement.place.at("id").error(
            f"The canister {workspace.label(placement.id)} has that id. `cannery canister delete "
            f"{placement.id}` frees it."
        )


def create(workspace: Workspace, placement: Placement | None) -> Principal:
    if placement is None:
        return install.create(workspace.net, DEFAULT_CYCLES)
    place = _place(workspace, placement)
    return install.create(workspace.net, DEFAULT_CYCLES, None, place, placement.id)


def note_stray(workspace: Workspace, name: str, canister: Principal, placement: Placement) -> None:
    file, net = placement.place.file.name, workspace.net
    if placement.id not in (None, canister):
        workspace.note(
            f"{name} has the id {canister}, and {file} says {placement.id}. An id cannot change: "
            f"`cannery canister delete {name}` wipes the canister, and a deploy makes it anew."
        )
    wanted, actual = _place(workspace, placement), net._host_of(canister)
    if wanted is not None and actual is not None and wanted != actual:
        host = labels(it.name for it in net.subnets)[actual]
        workspace.note(
            f"{name} is on subnet {host}, and {file} says {placement.subnet}. "
            f"`cannery canister migrate {name} {placement.subnet}` moves it."
        )


def _place(workspace: Workspace, placement: Placement) -> int | None:
    """`None` if it names no subnet, or one that the network lacks."""
    if placement.subnet is None:
        return None
    try:
        return find_subnet(placement.subnet, [it.name for it in workspace.net.subnets])
    except UsageError:
        return None
