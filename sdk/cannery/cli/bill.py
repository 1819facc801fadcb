"""`cannery bill`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli.options import CallArgument, EnvironmentOption, open_workspace
from cannery.cli.output import JsonOption, note, report, result, show
from cannery.errors import UsageError

if TYPE_CHECKING:
    from cannery.network.bill import Bill
    from cannery.project.workspace import Workspace
    from cannery_emulator.traces import Document
    from cannery_emulator.values import Principal

_HOUR = 3_600
_YEAR = 365 * 24 * _HOUR


def bill(
    call: CallArgument = None,
    per_day: Annotated[
        float | None, typer.Option(metavar="N", help="Project a month of N such calls a day.")
    ] = None,
    idle: Annotated[
        bool, typer.Option("--idle", help="Bill an hour with no calls, on a copy of the network.")
    ] = False,
    seconds: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=_YEAR, help="With --idle, in place of the hour."),
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(metavar="N", help="Reprice for a subnet of that size.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="Reprice for that profile, such as 2025-10.")
    ] = None,
    environment: EnvironmentOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Show what a call cost each canister, or what standing idle costs."""
    from cannery.network.bill import check_tariff
    from cannery.network.projection import check_rate

    if idle and (call or per_day is not None or profile):
        raise UsageError("--idle bills a period, so it takes no ID, --per-day or --profile.")
    if seconds and not idle:
        raise UsageError("--seconds goes with --idle.")
    given = {"nodes": nodes, "profile": profile}
    changes = check_tariff({key: it for key, it in given.items() if it is not None})
    if per_day is not None:
        check_rate(per_day)

    workspace = open_workspace("anonymous", environment)
    found = _idle(workspace, seconds or _HOUR) if idle else _of_call(workspace, call)
    found = found.reprice(**changes) if changes else found
    projection = found.project(per_day) if idle or per_day is not None else None
    if as_json:
        month: dict[str, Any] = {"projection": projection and projection.to_json()}
        report(found.to_json() | month, "", as_json=True)
        return
    show(found._sheet())
    if projection:
        result("")
        show(projection._sheet())


def _of_call(workspace: "Workspace", name: str | None) -> "Bill":
    from cannery.network.bill import from_document
    from cannery.project.checkpoints import Checkpoints
    from cannery.project.history import History
    from cannery.views.listing import identify

    history = History(workspace)

    def summaries(canisters: Iterable["Principal"]) -> Mapping["Principal", "Document"]:
        return (history.net or Checkpoints(workspace).copy())._summaries(canisters)

    # A query is free, so the last call that is worth a bill is an update.
    document = history.document(name, kinds=["update"])
    glossary = history.glossary()
    note(identify(document, glossary))
    return from_document(document, glossary, summaries)


def _idle(workspace: "Workspace", seconds: int) -> "Bill":
    from cannery.project.checkpoints import Checkpoints

    workspace.require_local("--idle")
    with Checkpoints(workspace).copy() as net, net.billing() as period:
        net.advance(seconds)
    return period
