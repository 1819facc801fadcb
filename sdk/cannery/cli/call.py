"""`cannery call`. People run it in loops, so it imports little and makes few round trips."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli.options import CanisterArgument, EnvironmentOption, IdentityOption, open_workspace
from cannery.cli.output import JsonOption, note, report, show
from cannery.errors import CandidError, CanneryError, UsageError

if TYPE_CHECKING:
    from cannery.candid import Interface
    from cannery.network.call import Call
    from cannery.network.client import Client
    from cannery.network.trace import Trace
    from cannery.project.workspace import Workspace
    from cannery_emulator._native import Signature
    from cannery_emulator.values import Principal


def call(
    canister: CanisterArgument,
    method: Annotated[str, typer.Argument(metavar="METHOD", help="The method's name.")],
    arguments: Annotated[
        str | None,
        typer.Argument(metavar="ARGS", help="Candid text, such as '(\"a\", 1)'. - reads stdin."),
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Call it as an update.")] = False,
    query: Annotated[bool, typer.Option("--query", help="Call it as a query.")] = False,
    raw: Annotated[bool, typer.Option("--raw", help="Take and print bytes, in hex.")] = False,
    did: Annotated[
        str | None,
        typer.Option("--candid", metavar="FILE", help="The interface, in place of the module's."),
    ] = None,
    checkpoint: Annotated[
        str | None,
        typer.Option("--checkpoint", metavar="NAME", help="Call a copy of that, not the network."),
    ] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Show the tree of calls too.")] = False,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Call a canister's method."""
    # Its parameters are all text and flags, as `shortcut` needs them to be.
    from cannery import candid
    from cannery.files import read_stdin
    from cannery_emulator import control

    if update and query:
        raise UsageError("Give --update or --query, not both.")
    workspace = open_workspace(identity, environment)
    text = read_stdin() if arguments == "-" else arguments
    # Bytes and a kind of call are all that it takes, so this reaches methods that Candid omits.
    needs_types = not (raw and (update or query))
    interface = candid.load(Path(did)) if did else None

    net: Client
    if checkpoint is not None:
        from cannery.project.checkpoints import Checkpoints

        workspace.require_local("A checkpoint")
        net, target = Checkpoints(workspace).visit(checkpoint, canister)
    else:
        # A slip is no reason to start the network.
        if not workspace.site.is_connected and not control.find(workspace.network_dir):
            known = needs_types and (interface or workspace.deployed_interface(canister))
            _encode(text, method, known.method(method) if known else None, raw=raw)
        target, net = workspace.resolve(canister), workspace.net

    signature = None
    if needs_types:
        interface = interface or net._interface(target)
        if not interface and (running := net._module_hash(target)):
            interface = workspace.deployed_interface(canister, running)
        if interface:
            signature = interface.method(method)
        elif not (update or query):
            raise _no_candid(net, canister, target)
    arg = _encode(text, method, signature, raw=raw)
    is_query = query or (not update and signature is not None and signature.is_query)

    began = time.perf_counter()
    sent = net._call_raw("query" if is_query else "update", target, method, arg)
    seconds, more = time.perf_counter() - began, {}
    if trace:
        given = {target: interface} if interface else {}
        tree = _trace(sent, workspace, given)
        if as_json:
            more["trace"] = tree and tree.to_json()
        elif tree:
            show(tree._sheet(), is_result=False)
    _show(sent, seconds, signature, more, raw=raw, as_json=as_json)


def _trace(
    sent: "Call", workspace: "Workspace", given: "dict[Principal, Interface]"
) -> "Trace | None":
    from cannery.network.trace import from_document
    from cannery.project.history import History

    history = History(workspace)
    with suppress(CanneryError):  # the call has run, and its answer must not be lost
        if document := sent._document():
            for canister, interface in given.items():
                sent._client._remember(canister, interface)
            if tree := from_document(history.whole(document), history.glossary(sent._client)):
                return tree
    note("There is no trace: the network is not one that Cannery serves, or has not kept it.")
    return None


def _no_candid(net: "Client", name: str, canister: "Principal") -> UsageError:
    if net._module_hash(canister) is None:
        return UsageError(f"Canister {name} does not exist, or has no module. Deploy it first.")
    return UsageError(
        f"Canister {name} shows no Candid to tell queries from updates. Pass --candid FILE, or "
        "--update or --query."
    )


def _encode(text: str | None, method: str, signature: "Signature | None", *, raw: bool) -> bytes:
    from cannery import candid
    from cannery_emulator import _native

    if raw:
        try:
            return candid.NO_ARGUMENTS if text is None else bytes.fromhex(text)
        except ValueError as error:
            raise UsageError(f"With --raw the argument is hex: {error}.") from None
    parse = signature.parse if signature else _native.parse_untyped
    with candid.about(f"The arguments of {method}"):
        return parse("()" if text is None else text)


def _show(
    sent: "Call",
    seconds: float,
    signature: "Signature | None",
    more: dict[str, Any],
    *,
    raw: bool,
    as_json: bool,
) -> None:
    from cannery.network.reject import Reject

    costs, hints = None, []
    with suppress(CanneryError):  # the network may have gone since, and the answer is still good
        costs = sent._exchange.costs()
        if "different responses" in (sent._exchange.trace() or "") and (trace := sent.trace):
            hints = [it.hint for it in trace.walk() if it.hint]
    instructions, cycles = costs or (None, None)
    totals = {"instructions": instructions, "cycles": cycles, "seconds": round(seconds, 6), **more}
    try:
        reply = sent.result()
    except Reject as reject:
        if as_json:
            why = {"code": reject.code, "error_code": reject.error_code, "message": reject.message}
            report({"reject": why, **totals}, "", as_json=True)
        raise
    else:
        forms = {"hex": reply} if raw else _decode(reply, signature, with_value=as_json)
        report(forms | totals, forms.get("candid") or reply.hex(), as_json=as_json)
        for hint in hints:  # A reject has them as notes.
            note(hint)
    finally:
        spent = "{:,} instructions, {:,} cycles, ".format(*costs) if costs else ""
        note(f"{spent}{seconds * 1000:,.1f} ms")


def _decode(reply: bytes, signature: "Signature | None", *, with_value: bool) -> dict[str, Any]:
    from cannery_emulator import _native

    try:
        if not signature:
            return {"hex": reply, "candid": _native.format_untyped(reply)}
        value = {"value": signature.decode(reply)} if with_value else {}
        return {"hex": reply, "candid": signature.format(reply), **value}
    except CandidError as error:
        # The call has run, so this is no misuse, and its reply must not be lost.
        raise CanneryError(f"Cannot read the reply: {error}. In hex: {reply.hex()}") from None
