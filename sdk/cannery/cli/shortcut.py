"""Reads a command's arguments without typer's conversion, where they need none.

Typer converts every value through pydantic, whose import takes longer than a whole `cannery call`.
That command has only text and flags, so a line that plainly fits its declaration is read here.
Anything else, such as a mistake or `--help`, is left to typer.
"""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperArgument, TyperOption


def read(command: Callable[..., None], line: list[str]) -> dict[str, Any] | None:
    """The keyword arguments for `command`, or `None` if this is a job for typer."""
    alone = typer.Typer(add_completion=False)
    alone.command()(command)
    declared = typer.main.get_command(alone).params
    options = {flag: it for it in declared if isinstance(it, TyperOption) for flag in it.opts}
    places = (it for it in declared if isinstance(it, TyperArgument))

    values: dict[str, Any] = {}
    words = iter(line)
    for word in words:
        flag, equals, attached = word.partition("=")
        value: str | bool | None
        parameter: TyperArgument | TyperOption | None
        if word == "-" or not word.startswith("-"):
            parameter, value = next(places, None), word
        elif (parameter := options.get(flag)) and parameter.is_flag:
            value = None if equals else True
        else:
            value = attached if equals else next(words, None)
        if parameter is None or value is None:
            return None
        values[str(parameter.name)] = value
    return None if any(it.required for it in places) else values
