"""`cannery trace`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cannery.cli.options import CallArgument, EnvironmentOption, open_workspace
from cannery.cli.output import JsonOption, note, report, show
from cannery.errors import CanneryError, UsageError

if TYPE_CHECKING:
    from cannery.project.workspace import Workspace

_LISTED = 20


def trace(
    call: CallArgument = None,
    recent: Annotated[bool, typer.Option("--list", "-l", help="List the recent calls.")] = False,
    canister: Annotated[
        str | None, typer.Option(metavar="NAME", help="List only those that it had a part in.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=9_999, help=f"List N, not {_LISTED}.")
    ] = None,
    tasks: Annotated[bool, typer.Option("--tasks", help="List timers and heartbeats too.")] = False,
    perfetto: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a timeline for ui.perfetto.dev.")
    ] = None,
    environment: EnvironmentOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Show the tree of calls that a call set off."""
    from cannery.network.trace import from_document
    from cannery.project.history import History
    from cannery.views.listing import identify

    workspace = open_workspace("anonymous", environment)
    if recent or canister or limit or tasks:
        if call or perfetto:
            raise UsageError("A list is of many calls, so it takes no ID and no --perfetto.")
        _list(workspace, canister, limit or _LISTED, tasks=tasks, as_json=as_json)
        return

    history = History(workspace)
    document, glossary = history.document(call), history.glossary()
    if not (tree := from_document(document, glossary)):
        why = "is in no block yet" if document["complete"] else "was too large to keep"
        raise CanneryError(f"The call {why}.")
    note(identify(document, glossary))
    if perfetto:
        tree.export_perfetto(perfetto)
        note(f"Wrote {perfetto}, which ui.perfetto.dev opens.")
    if as_json:
        report(tree.to_json(), "", as_json=True)
    elif not perfetto:
        show(tree._sheet())


def _list(
    workspace: "Workspace", canister: str | None, limit: int, *, tasks: bool, as_json: bool
) -> None:
    from cannery.project.history import History
    from cannery.views.listing import draw

    history = History(workspace)
    # `resolve` would start the network to check a name that the project remembers.
    only = (
        (workspace.remembered_ids().get(canister) or workspace.resolve(canister))
        if canister
        else None
    )
    calls = history.recent(limit, only, tasks=tasks)
    if as_json:
        report({"calls": calls}, "", as_json=True)
    elif calls:
        show(draw(calls, history.glossary()))
    else:
        note("There has been no such call.")
