"""`cannery canister snapshot`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli.options import (
    CanisterArgument,
    EnvironmentOption,
    IdentityOption,
    YesOption,
    command_group,
    open_workspace,
)
from cannery.cli.output import JsonOption, confirm, report, table, timestamp
from cannery.errors import UsageError, suggest

if TYPE_CHECKING:
    from cannery.project.workspace import Workspace
    from cannery_emulator.values import Principal

app = command_group("Save a canister's module and memories, and go back to them.")

SnapshotArgument = Annotated[str, typer.Argument(metavar="SNAPSHOT", help="The snapshot's id.")]


@app.command()
def take(
    canister: CanisterArgument,
    replace: Annotated[
        str | None, typer.Option(metavar="SNAPSHOT", help="Delete this one to make room.")
    ] = None,
    yes: YesOption = False,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take a snapshot, and print its id. The canister is stopped meanwhile."""
    from cannery.project.lifecycle import paused

    workspace = open_workspace(identity, environment)
    target = workspace.resolve(canister)
    replaced = None if replace is None else _find(workspace, target, replace)
    if replaced:
        confirm(f"Replacing snapshot {replace} wipes it.", yes=yes)
    with paused(workspace, target):
        request = {"canister_id": target, "replace_snapshot": replaced}
        taken = workspace.net.management.take_canister_snapshot(request)
    report(taken, taken["id"].hex(), as_json=as_json)


@app.command("list")
def list_snapshots(
    canister: CanisterArgument,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a canister's snapshots."""
    workspace = open_workspace(identity, environment)
    found = _snapshots(workspace, workspace.resolve(canister))
    rows = (
        (it["id"].hex(), timestamp(it["taken_at_timestamp"]), f"{it['total_size']:,} bytes")
        for it in found
    )
    report({"snapshots": found}, table(rows), as_json=as_json)


@app.command()
def load(
    canister: CanisterArgument,
    snapshot: SnapshotArgument,
    yes: YesOption = False,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put a canister back as it was. It is stopped meanwhile."""
    from cannery.project.lifecycle import paused

    workspace = open_workspace(identity, environment)
    target = workspace.resolve(canister)
    request = {"canister_id": target, "snapshot_id": _find(workspace, target, snapshot)}
    confirm(f"Loading a snapshot wipes the data that {canister} has now.", yes=yes)
    with paused(workspace, target):
        workspace.net.management.load_canister_snapshot(request)
    workspace.ids.amend(target, module=None)  # it may have brought another back
    report(request, f"Loaded snapshot {snapshot} into {canister}.", as_json=as_json)


@app.command()
def delete(
    canister: CanisterArgument,
    snapshot: SnapshotArgument,
    yes: YesOption = False,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete a snapshot."""
    workspace = open_workspace(identity, environment)
    target = workspace.resolve(canister)
    request = {"canister_id": target, "snapshot_id": _find(workspace, target, snapshot)}
    confirm(f"Deleting snapshot {snapshot} wipes it.", yes=yes)
    workspace.net.management.delete_canister_snapshot(request)
    report(request, f"Deleted snapshot {snapshot}.", as_json=as_json)


def _snapshots(workspace: "Workspace", canister: "Principal") -> list[dict[str, Any]]:
    return list(workspace.net.management.list_canister_snapshots({"canister_id": canister}))


def _find(workspace: "Workspace", canister: "Principal", snapshot: str) -> bytes:
    known = [it["id"].hex() for it in _snapshots(workspace, canister)]
    if snapshot.lower() not in known:
        raise UsageError(f"The canister has no snapshot {snapshot!r}. {suggest(snapshot, known)}")
    return bytes.fromhex(snapshot)
