"""Runs a command, and turns what it raises into one message and an exit status."""

import io
import os
import sys
from typing import NoReturn

from cannery.cli import shortcut
from cannery.cli.call import call
from cannery.cli.output import note
from cannery.errors import CanneryError, UsageError


def main() -> None:
    """Exits with 0, 1 for a failure, 2 for misuse, or 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    try:
        _run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    except UsageError as error:
        _fail(str(error), status=2)
    except CanneryError as error:
        _fail("\n".join([str(error), *getattr(error, "__notes__", ())]), status=1)
    except UnicodeError as error:
        _fail(f"The input is not UTF-8: {error}.", status=2)
    except BrokenPipeError:  # as under `| head`, which wants no complaint
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        _fail(f"{subject}{error.strerror or error}.", status=1)


def _run(line: list[str]) -> None:
    if line[:1] == ["call"] and (arguments := shortcut.read(call, line[1:])):
        call(**arguments)
        return

    from cannery.cli.app import app

    app(line, prog_name="cannery")


def _fail(message: str, *, status: int) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(status)
