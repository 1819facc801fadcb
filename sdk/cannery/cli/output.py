"""All that commands print: results to stdout, and everything else to stderr."""

import re
import sys
from typing import Annotated

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

# What a terminal would obey and not show: control characters other than tab and newline, and
# the marks that reorder text.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with its control characters spelt out, as it may come from a canister or a file."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def result(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def report(data: object, text: str, *, as_json: bool) -> None:
    """A command's result: `data` for programs, or `text` for people."""
    if as_json:
        import json

        result(json.dumps(data))
    elif text:
        result(text)
