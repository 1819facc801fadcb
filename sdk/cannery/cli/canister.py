"""`cannery canister`: the management canister's everyday methods."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli import snapshot
from cannery.cli.options import (
    CanisterArgument,
    IdentityOption,
    YesOption,
    command_group,
    open_workspace,
)
from cannery.cli.output import JsonOption, confirm, report, table
from cannery.errors import UsageError, suggest

if TYPE_CHECKING:
    from cannery.project.settings import Settings

app = command_group("Inspect and manage deployed canisters.")
app.add_typer(snapshot.app, name="snapshot")


@app.command("list")
def list_canisters(identity: IdentityOption = None, as_json: JsonOption = False) -> None:
    """List the project's canisters."""
    from cannery.network.reject import Reject
    from cannery.project.lifecycle import status_of
    from cannery.project.manifest import load_project

    workspace = open_workspace(identity)
    declared = load_project(workspace.root).canisters
    records = workspace.ids.read() if workspace.remembered() else {}
    found = []
    for name in dict.fromkeys([*declared, *records]):
        entry: dict[str, Any] = {"name": name, "id": None, "status": "not deployed", "cycles": None}
        try:
            if name in records and (status := status_of(workspace, records[name].id)):
                state = _word(status["status"]) if status["module_hash"] else "empty"
                entry |= {"id": records[name].id, "status": state, "cycles": status["cycles"]}
        except Reject:  # such as that of a canister with other controllers
            entry |= {"id": records[name].id, "status": "unknown"}
        found.append(entry)
    rows = [["NAME", "ID", "STATUS", "CYCLES"], *(list(map(_text, it.values())) for it in found)]
    report({"canisters": found}, table(rows), as_json=as_json)


@app.command()
def status(
    canister: CanisterArgument, identity: IdentityOption = None, as_json: JsonOption = False
) -> None:
    """Show a canister's state, balance, memory and settings."""
    workspace = open_workspace(identity)
    target = workspace.resolve(canister)
    found = workspace.net.management.canister_status({"canister_id": target})
    place = workspace.net._host_of(target)
    found = {"id": target, "subnet": place, **found, "status": _word(found["status"])}
    keys = ["id", "subnet", "status", "module_hash", "cycles", "reserved_cycles"]
    keys += ["idle_cycles_burned_per_day", "memory_size", "version"]
    shown = {key: found[key] for key in keys} | dict(sorted(found["settings"].items()))
    subnets = workspace.net.subnets
    if place is not None and len(subnets) > 1:
        shown["subnet"] = subnets[place].name or place
    else:
        del shown["subnet"]
    report(found, table(_rows(shown)), as_json=as_json)


@app.command()
def migrate(
    canister: CanisterArgument,
    subnet: Annotated[str, typer.Argument(metavar="SUBNET", help="Its name, or its place from 0.")],
    as_json: JsonOption = False,
) -> None:
    """Move a canister to another subnet, with its id, state, cycles and open calls."""
    from cannery.project.subnets import find_subnet, labels

    workspace = open_workspace()
    target, net = workspace.resolve(canister), workspace.net
    names = [it.name for it in net.subnets]
    source, place = net._host_of(target), find_subnet(subnet, names)
    net.migrate(target, place)
    assert source is not None, "only a canister that exists can move"
    old, new = labels(names)[source], labels(names)[place]
    text = f"Moved {canister} from subnet {old} to subnet {new}."
    if source == place:
        text = f"{canister} is on subnet {new} already."
    report({"id": target, "from": source, "to": place}, text, as_json=as_json)


@app.command()
def start(
    canister: CanisterArgument, identity: IdentityOption = None, as_json: JsonOption = False
) -> None:
    """Let a stopped canister take calls again."""
    from cannery.project import lifecycle

    workspace = open_workspace(identity)
    lifecycle.start(workspace, target := workspace.resolve(canister))
    report({"id": target, "status": "running"}, f"Started {canister}.", as_json=as_json)


@app.command()
def stop(
    canister: CanisterArgument, identity: IdentityOption = None, as_json: JsonOption = False
) -> None:
    """Stop a canister, once its open calls are answered."""
    from cannery.project import lifecycle

    workspace = open_workspace(identity)
    lifecycle.stop(workspace, target := workspace.resolve(canister))
    workspace.ids.amend(target, paused=False)
    report({"id": target, "status": "stopped"}, f"Stopped {canister}.", as_json=as_json)


@app.command()
def delete(
    canister: CanisterArgument,
    yes: YesOption = False,
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop a canister and delete it, with its data, snapshots and cycles."""
    from cannery.project import lifecycle

    workspace = open_workspace(identity)
    target = workspace.resolve(canister)
    confirm(f"Deleting {canister} wipes its data, snapshots and cycles.", yes=yes)
    name = workspace.ids.name_of(target)
    if not name or lifecycle.status_of(workspace, target):  # or only its record is left
        lifecycle.stop(workspace, target)
        workspace.net.management.delete_canister({"canister_id": target})
    if name:
        workspace.ids.write(name, None)
    report({"id": target, "status": "deleted"}, f"Deleted {canister}.", as_json=as_json)


@app.command()
def top_up(
    canister: CanisterArgument,
    amount: Annotated[str, typer.Argument(metavar="CYCLES", help="Such as 5000000 or 1.5t.")],
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add cycles to a canister. On the local network they are free."""
    from pydantic import TypeAdapter, ValidationError

    from cannery.project.fields import Cycles

    try:
        cycles = TypeAdapter(Cycles).validate_python(amount)
    except ValidationError:
        raise UsageError(
            f"{amount!r} is not an amount of cycles. Give a whole number below 2**128, bare or "
            "in one of: k, m, b, t."
        ) from None
    workspace = open_workspace(identity)
    target = workspace.resolve(canister)
    workspace.net.management.provisional_top_up_canister({"canister_id": target, "amount": cycles})
    text = f"Added {cycles:,} cycles to {canister}."
    report({"id": target, "added": cycles}, text, as_json=as_json)


@app.command()
def settings(
    canister: CanisterArgument,
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=VALUE", help="As in icp.yaml, such as freezing_threshold=30d."
        ),
    ] = None,
    yes: YesOption = False,
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a canister's settings, or change some."""
    from cannery.project.configure import to_candid

    parsed = _parse_settings(assignments or [])
    workspace = open_workspace(identity)
    target = {"canister_id": workspace.resolve(canister)}
    wanted = to_candid(parsed, workspace.resolve)
    management = workspace.net.management
    found = management.canister_status(target)["settings"] | wanted
    if "controllers" in wanted and workspace.identity.principal not in wanted["controllers"]:
        confirm(f"You will no longer control {canister}, and cannot undo that.", yes=yes)
    if wanted:
        management.update_settings({**target, "settings": wanted})
    report(found, table(_rows(dict(sorted(found.items())))), as_json=as_json)


def _parse_settings(assignments: list[str]) -> "Settings":
    from pathlib import Path

    import yaml
    from pydantic import ValidationError

    from cannery.project.document import Place
    from cannery.project.settings import Settings

    values = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        if (name := name.replace("-", "_")) not in Settings.model_fields:
            advice = suggest(name, Settings.model_fields)
            raise UsageError(f"There is no setting called {name!r}. {advice}")
        try:
            values[name] = yaml.load(text, yaml.BaseLoader)  # it makes only text, lists and maps
        except yaml.YAMLError:
            raise UsageError(f"{name}: {text!r} is not a YAML value.") from None
        if values[name] is None:
            raise UsageError(f"{name} needs a value: {name}=VALUE.")
    try:
        # Paths in a value start beside the file that it is written in, so here.
        return Settings.model_validate(values, context=Place(Path.cwd() / "-", None))
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise UsageError(f"{first['loc'][0]}: {problem}.") from None


def _word(variant: dict[str, None]) -> str:
    return next(iter(variant))


def _rows(fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    return ((name, _text(value)) for name, value in fields.items())


def _text(value: object) -> str:
    match value:
        case None | []:
            return "-"
        case int():
            return f"{value:,}"
        case bytes():
            return value.hex()
        case list():
            return ", ".join(map(_text, value))
        case {"name": name, "value": text}:
            return f"{name}={text}"
        case {"allowed_viewers": viewers}:
            return f"controllers and {_text(viewers)}"
        case dict():
            return _word(value)
    return str(value)
