"""Lists the commands."""

from typing import Annotated

import typer

from cannery.cli import cache, canister, checkpoint, clock, cycles, fault, identity, job, workshop
from cannery.cli.bill import bill
from cannery.cli.bindings import bindings
from cannery.cli.build import build
from cannery.cli.call import call
from cannery.cli.compile import compile_python
from cannery.cli.dashboard import dashboard
from cannery.cli.deploy import deploy
from cannery.cli.dev import dev
from cannery.cli.doctor import doctor
from cannery.cli.explore import explore
from cannery.cli.fuzz import fuzz
from cannery.cli.init import init
from cannery.cli.logs import logs
from cannery.cli.network import start, status, stop
from cannery.cli.output import result
from cannery.cli.profile import profile
from cannery.cli.simulate import simulate
from cannery.cli.test import PASS_ON, run_tests
from cannery.cli.trace import trace

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    init,
    build,
    deploy,
    dev,
    bindings,
    call,
    profile,
    logs,
    trace,
    bill,
    start,
    stop,
    status,
    dashboard,
    checkpoint.reset,
    checkpoint.replay,
    simulate,
    doctor,
):
    app.command()(command)
app.command("compile")(compile_python)
app.command("test", context_settings=PASS_ON)(run_tests)
app.command(context_settings=PASS_ON)(explore)
app.command()(fuzz)
app.add_typer(cache.app, name="cache")
app.add_typer(canister.app, name="canister")
app.add_typer(checkpoint.app, name="checkpoint")
app.add_typer(clock.app, name="clock")
app.add_typer(cycles.app, name="cycles")
app.add_typer(fault.app, name="fault")
app.add_typer(identity.app, name="identity")
app.add_typer(job.app, name="job")
app.add_typer(workshop.app, name="workshop")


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
