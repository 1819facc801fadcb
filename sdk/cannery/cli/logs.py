"""`cannery logs`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from cannery.cli.options import CanisterArgument, EnvironmentOption, IdentityOption, open_workspace
from cannery.cli.output import JsonOption, note, report, timestamp

if TYPE_CHECKING:
    from cannery.network.client import LogRecord

_POLL_SECONDS = 0.5


def logs(
    canister: CanisterArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on printing new records until Ctrl-C.")
    ] = False,
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a canister has printed, and its traps."""
    workspace = open_workspace(identity, environment)
    target = workspace.resolve(canister)
    records = workspace.net.logs(target)
    if not follow:
        data = {"records": [_data(it) for it in records]}
        report(data, "\n".join(map(_line, records)), as_json=as_json)
        return

    last = None
    while True:
        for record in records:
            if last is not None and record.index <= last:
                continue
            if last is not None and (missed := record.index - last - 1):
                note(f"{missed:,} records left the canister's log before they could be read.")
            report(_data(record), _line(record), as_json=as_json)
            last = record.index
        time.sleep(_POLL_SECONDS)
        records = workspace.net.logs(target)


def _data(record: "LogRecord") -> dict[str, object]:
    fields = {"index": record.index, "time_ns": record.time_ns}
    return {**fields, "text": record.text, "hex": record.content}


def _line(record: "LogRecord") -> str:
    return f"[{record.index}. {timestamp(record.time_ns)}] {record.text}"
