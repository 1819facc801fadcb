"""`cannery profile`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cannery.cli.options import IdentityOption, open_workspace
from cannery.cli.output import JsonOption, note, report, show
from cannery.errors import UsageError

if TYPE_CHECKING:
    from cannery.network.local import Network
    from cannery.network.watching import Frames
    from cannery.project.workspace import Workspace
    from cannery_emulator.traces import Document


def profile(
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="[CANISTER | ID]",
            help="A canister to call, or a past update to replay. The default is the last update.",
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Argument(metavar="[METHOD]", help="It is called on a copy of the network."),
    ] = None,
    arguments: Annotated[
        str | None, typer.Argument(metavar="[ARGS]", help="Candid text. - reads stdin.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Where the flame graph goes. [.cannery/profile.svg]",
        ),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="List N functions.")] = 15,
    wasm: Annotated[
        bool, typer.Option("--wasm", help="Show the interpreter's functions, not Python's.")
    ] = False,
    no_pages: Annotated[bool, typer.Option("--no-pages", help="Leave out page charges.")] = False,
    folded: Annotated[bool, typer.Option("--folded", help="Print folded stacks.")] = False,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="NAME", help="Call a copy of that, not of the network.")
    ] = None,
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show which functions a call's instructions went to, and draw a flame graph."""
    from cannery.files import read_stdin, shown
    from cannery.profiles.gather import gather
    from cannery.profiles.names import is_unnamed
    from cannery.project.history import History
    from cannery.project.root import state_dir
    from cannery_emulator import legible

    if folded and as_json:
        raise UsageError("Give --folded or --json, not both.")
    if output and (output.suffix != ".svg" or output.is_dir()):
        raise UsageError(f"The flame graph is SVG, and cannot be {output}. Name a .svg file.")
    workspace = open_workspace(identity)
    history, net = History(workspace), None
    frames: Frames = "wasm" if wasm else "python"
    if subject is not None and method is not None:
        text = read_stdin() if arguments == "-" else arguments
        net, trace = _try_out(workspace, checkpoint, subject, method, text, frames)
    elif checkpoint is not None or subject in workspace.remembered():
        raise UsageError("Name a canister and its method: `cannery profile CANISTER METHOD`.")
    else:
        trace = history.document(subject, frames)

    found = gather([trace], history.glossary(net))
    found = found.without_pages() if no_pages else found
    found.save(output := output or state_dir(workspace.root) / "profile.svg")
    reject = trace["calls"][0]["reject"] if trace["calls"] else None
    if as_json:
        more = {"svg": str(output.absolute()), "reject": reject}
        report(found.to_json() | more, "", as_json=True)
    elif folded:
        sys.stdout.write(found.folded())
    else:
        show(found._sheet(top))
    if reject:
        note(f"The call was rejected: {legible.text(legible.without_advice(reject['message']))}")
    if not wasm and any(map(is_unnamed, found.functions)):
        note("Some functions have no names. Does the build strip the module's `name` section?")
    note(f"Wrote {shown(output.absolute())}, which a browser opens.")


def _try_out(
    workspace: "Workspace",
    checkpoint: str | None,
    canister: str,
    method: str,
    text: str | None,
    frames: "Frames",
) -> "tuple[Network, Document]":
    from cannery import candid
    from cannery.network.outcalls import HttpFailure, Outcall
    from cannery.project.checkpoints import Checkpoints

    net, target = Checkpoints(workspace).visit(checkpoint, canister)
    running = net._module_hash(target)
    interface = net._interface(target) or (
        running and workspace.deployed_interface(canister, running)
    )
    if not interface:
        raise UsageError(
            f"Canister {canister} is missing or empty, or shows no Candid. Deploy it, or make an "
            "update with `cannery call` and then run `cannery profile`."
        )
    signature = interface.method(method)
    with candid.about(f"The arguments of {method}"):
        arg = signature.parse("()" if text is None else text)
    refused = []

    def refuse(outcall: Outcall) -> HttpFailure:
        refused.append(outcall)
        return HttpFailure("A copy of the network makes no outcalls.")

    net.mock_http(refuse)
    with net.profiling(frames):
        call = net._call_raw("query" if signature.is_query else "update", target, method, arg)
    if refused:
        note(
            "Its outcalls failed, as a copy makes none. Use `cannery call`, then `cannery profile`."
        )
    trace = call._document()
    assert trace
    return net, trace
