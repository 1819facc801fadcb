"""All that commands print: results to stdout, and everything else to stderr."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from cannery.errors import CanneryError, UsageError
from cannery_emulator.legible import printable

if TYPE_CHECKING:
    from cannery.views.sheet import Sheet

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def result(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(sheet: "Sheet", *, is_result: bool = True) -> None:
    """A terminal gets it in colour, and wrapped to its width."""
    stream = sys.stdout if is_result else sys.stderr
    width, colour = None, False
    if stream.isatty():
        width = os.get_terminal_size(stream.fileno()).columns or None
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    print(sheet.text(width, colour=colour), file=stream, flush=True)


def report(data: object, text: str, *, as_json: bool) -> None:
    """A command's result: `data` for programs, or `text` for people."""
    if as_json:
        import json

        result(json.dumps(_plain(data)))
    elif text:
        result(text)


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def size(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def timestamp(time_ns: int) -> str:
    from datetime import UTC, datetime

    moment = datetime.fromtimestamp(time_ns // 10**9, UTC)
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{time_ns // 10**6 % 1000:03}Z"


def setting_text(value: object) -> str:
    match value:
        case None | []:
            return "-"
        case int():
            return f"{value:,}"
        case bytes():
            return value.hex()
        case list():
            return ", ".join(map(setting_text, value))
        case {"name": name, "value": text}:
            return f"{name}={text}"
        case {"allowed_viewers": viewers}:
            return f"controllers and {setting_text(viewers)}"
        case dict():
            return str(next(iter(value)))
    return str(value)


def confirm(consequence: str, *, yes: bool) -> None:
    """Returns only if the user agrees, at the terminal or beforehand with `--yes`."""
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"{consequence} Pass --yes to go ahead.")
    print(printable(f"{consequence} Go ahead? [y/N] "), end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CanneryError("Cancelled. Nothing was changed.")


def _plain(value: object) -> object:
    """Candid's values, in the terms that JSON has."""
    from math import isfinite

    from cannery_emulator.values import Principal, Some

    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case Some(inner):
            return [_plain(inner)]
        case bytes():
            return value.hex()
        case Principal():
            return str(value)
        case float() if not isfinite(value):
            return str(value)
    return value
