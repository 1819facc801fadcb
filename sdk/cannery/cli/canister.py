"""`cannery canister`: the management canister's everyday methods."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli import snapshot
from cannery.cli.options import (
    CanisterArgument,
    EnvironmentOption,
    IdentityOption,
    YesOption,
    command_group,
    open_workspace,
    parse_cycles,
)
from cannery.cli.output import JsonOption, confirm, report, setting_text, table
from cannery.errors import UsageError, suggest

if TYPE_CHECKING:
    from cannery.project.settings import Settings

app = command_group("Inspect and manage deployed canisters.")
app.add_typer(snapshot.app, name="snapshot")

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="A canister's name.")]


@app.command("list")
def list_canisters(
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the project's canisters."""
    from cannery.network.reject import Reject
    from cannery.project.lifecycle import status_of

    workspace = open_workspace(identity, environment)
    declared = workspace.project.canisters
    records = workspace.ids.read() if workspace.remembered() else {}
    found = []
    for name in dict.fromkeys([*declared, *records]):
        entry: dict[str, Any] = {"name": name, "id": None, "status": "not deployed", "cycles": None}
        try:
            if name in records and (status := status_of(workspace, records[name].id, may_lag=True)):
                state = _word(status["status"]) if status["module_hash"] else "empty"
                entry |= {"id": records[name].id, "status": state, "cycles": status["cycles"]}
        except Reject:  # such as that of a canister with other controllers
            entry |= {"id": records[name].id, "status": "unknown"}
        found.append(entry)
    rows = [
        ["NAME", "ID", "STATUS", "CYCLES"],
        *(list(map(setting_text, it.values())) for it in found),
    ]
    report({"canisters": found}, table(rows), as_json=as_json)


@app.command()
def status(
    canister: CanisterArgument,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a canister's state, balance, memory and settings."""
    workspace = open_workspace(identity, environment)
    target = workspace.resolve(canister)
    found = workspace.net.management.canister_status({"canister_id": target})
    place = None if workspace.site.is_connected else workspace.net._host_of(target)
    found = {"id": target, "subnet": place, **found, "status": _word(found["status"])}
    keys = ["id", "subnet", "status", "module_hash", "cycles", "reserved_cycles"]
    keys += ["idle_cycles_burned_per_day", "memory_size", "version"]
    shown = {key: found[key] for key in keys} | dict(sorted(found["settings"].items()))
    if place is not None and len(subnets := workspace.net.subnets) > 1:
        shown["subnet"] = subnets[place].name or place
    else:
        del shown["subnet"]
    report(found, table(_rows(shown)), as_json=as_json)


@app.command()
def migrate(
    canister: CanisterArgument,
    subnet: Annotated[str, typer.Argument(metavar="SUBNET", help="Its name, or its place from 0.")],
    environment: EnvironmentOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Move a canister to another subnet, with its id, state, cycles and open calls."""
    from cannery.project.subnets import find_subnet, labels

    workspace = open_workspace(None, environment)
    workspace.require_local("Moving a canister")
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
    canister: CanisterArgument,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let a stopped canister take calls again."""
    from cannery.project import lifecycle

    workspace = open_workspace(identity, environment)
    lifecycle.start(workspace, target := workspace.resolve(canister))
    report({"id": target, "status": "running"}, f"Started {canister}.", as_json=as_json)


@app.command()
def stop(
    canister: CanisterArgument,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop a canister, once its open calls are answered."""
    from cannery.project import lifecycle

    workspace = open_workspace(identity, environment)
    lifecycle.stop(workspace, target := workspace.resolve(canister))
    workspace.ids.amend(target, paused=False)
    report({"id": target, "status": "stopped"}, f"Stopped {canister}.", as_json=as_json)


@app.command()
def delete(
    canister: CanisterArgument,
    yes: YesOption = False,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop a canister and delete it, with its data, snapshots and cycles."""
    from cannery.project import lifecycle

    workspace = open_workspace(identity, environment)
    target = workspace.resolve(canister)
    consequence = f"Deleting {canister} wipes its data, snapshots and cycles."
    if workspace.site.is_connected:
        left = workspace.net.balance(target)
        consequence += f" On {workspace.site.url} it has {left:,} cycles, which are not refunded."
    confirm(consequence, yes=yes)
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
    yes: YesOption = False,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add cycles to a canister. On a connected network they come from the cycles ledger."""
    from cannery.project.ledger import Ledger

    cycles = parse_cycles(amount)
    workspace = open_workspace(identity, environment)
    target, net = workspace.resolve(canister), workspace.net
    if workspace.site.is_connected:
        ledger = Ledger(net, payer := workspace.identity.principal)
        balance, due = ledger.balance(), cycles + ledger.fee()
        confirm(f"This takes {due:,} of the {balance:,} cycles that {payer} has.", yes=yes)
        ledger.top_up(target, cycles)
    else:
        net.management.provisional_top_up_canister({"canister_id": target, "amount": cycles})
    text = f"Added {cycles:,} cycles to {canister}."
    report({"id": target, "added": cycles}, text, as_json=as_json)


@app.command()
def link(
    name: NameArgument,
    canister: Annotated[str, typer.Argument(metavar="ID", help="A canister that exists.")],
    environment: EnvironmentOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Make one of the project's names stand for a canister that was created in another way."""
    from cannery.project.ids import Record
    from cannery_emulator.values import Principal

    workspace, target = open_workspace("anonymous", environment), Principal(canister)
    workspace.project.canister(name)
    if (record := workspace.ids.read().get(name)) and record.id != target:
        unlink = f"cannery canister unlink {name}{workspace.site.flag}"
        raise UsageError(f"{name} is {record.id} already. `{unlink}` forgets that.")
    if (other := workspace.ids.name_of(target)) not in (None, name):
        raise UsageError(f"{target} is {other} already.")
    if not workspace.net._exists(target):
        raise UsageError(f"There is no canister {target} on {workspace.net.url}.")
    workspace.ids.write(name, record or Record(target))
    report({"name": name, "id": target}, f"{name} is {target}.", as_json=as_json)


@app.command()
def unlink(
    name: NameArgument,
    yes: YesOption = False,
    environment: EnvironmentOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Forget which canister a name stands for. The canister is left as it is."""
    from cannery.project.ids import ConnectedIds

    workspace = open_workspace("anonymous", environment)
    record = workspace.remembered().get(name)
    if not record and not (
        workspace.site.is_connected
        and isinstance(workspace.ids, ConnectedIds)
        and workspace.ids.payment(name)
    ):
        raise UsageError(f"{name!r} stands for no canister in {environment}.")
    what = f"that {name} is {record.id}" if record else f"the payment for {name}"
    confirm(f"This forgets {what}, and the next deploy creates a new canister.", yes=yes)
    workspace.ids.write(name, None)
    report({"name": name, "id": record.id if record else None}, f"Forgot {what}.", as_json=as_json)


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
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a canister's settings, or change some."""
    from cannery.project.configure import to_candid

    parsed = _parse_settings(assignments or [])
    workspace = open_workspace(identity, environment)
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
    return ((name, setting_text(value)) for name, value in fields.items())
