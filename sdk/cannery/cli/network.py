"""`cannery start`, `stop` and `status`."""

from typing import Annotated

import typer

from cannery.cli.options import open_workspace
from cannery.cli.output import JsonOption, note, report, table
from cannery.errors import CanneryError


def start(
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="The default is the last one, at first 8000. 0 is any free one."
        ),
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Run in the background.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Start the project's local network."""
    from cannery_emulator import control

    def announce(running: control.Running) -> None:
        report(running._asdict(), running.url, as_json=as_json)

    folder = open_workspace().network_dir
    if running := control.find(folder):
        if port and not running.url.endswith(f":{port}"):
            raise CanneryError(f"The network is running at {running.url}. `cannery stop` it first.")
        note("The network is running already.")
        announce(running)
        return

    port = control.last_port(folder) if port is None else port
    if detach:
        announce(control.start(folder, port))
        for notice in control.notices(folder):
            note(notice)
        return

    control.bind(port).close()  # before there is a folder to leave behind
    from cannery_emulator import supervisor
    from cannery_emulator.plan import Plan

    note("Starting the network. Ctrl-C stops it.")
    supervisor.run(folder, port, Plan(), announce)


def stop(as_json: JsonOption = False) -> None:
    """Stop the local network. Its state is kept."""
    from cannery_emulator import control

    was_running = control.stop(open_workspace().network_dir)
    text = "Stopped the network." if was_running else "The network is not running."
    report({"was_running": was_running}, text, as_json=as_json)


def status(as_json: JsonOption = False) -> None:
    """Show whether the local network is running, and how it is doing."""
    from cannery_emulator import control

    found = control.status(open_workspace().network_dir)
    rows = [("state", found["state"]), ("url", found["url"]), ("supervisor pid", found["pid"])]
    for subnet in found["subnets"]:
        rows.append(("subnet", subnet["id"]))
        facts = "pid", "restarts", "last_exit", "height", "canisters"
        rows += ((f"  {it.replace('_', ' ')}", subnet[it]) for it in facts)
        rows += (("  notice", it) for it in subnet["notices"])
    report(found, table(row for row in rows if row[1] is not None), as_json=as_json)
