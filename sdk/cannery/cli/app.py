"""Lists the commands, and turns what they raise into one message and an exit status."""

import io
import sys
from typing import Annotated, NoReturn

import typer

from cannery.cli import canister, identity
from cannery.cli.build import build
from cannery.cli.call import call
from cannery.cli.compile import compile_python
from cannery.cli.deploy import deploy
from cannery.cli.doctor import doctor
from cannery.cli.init import init
from cannery.cli.logs import logs
from cannery.cli.network import start, status, stop
from cannery.cli.output import note, result
from cannery.errors import CanneryError, UsageError

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (init, build, deploy, call, logs, start, stop, status, doctor):
    app.command()(command)
app.command("compile")(compile_python)
app.add_typer(canister.app, name="canister")
app.add_typer(identity.app, name="identity")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        result(f"cannery {version('cannery')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Build Internet Computer canisters, and run them on a local emulator."""


def main() -> None:
    """Exits with 0, 1 for a failure, 2 for misuse, or 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    try:
        app(prog_name="cannery")
    except UsageError as error:
        _fail(str(error), status=2)
    except CanneryError as error:
        _fail(str(error), status=1)
    except UnicodeEncodeError as error:
        _fail(f"{error.object[:200]!a} is not UTF-8.", status=2)
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        _fail(f"{subject}{error.strerror or error}.", status=1)


def _fail(message: str, *, status: int) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(status)
