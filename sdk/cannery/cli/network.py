"""`cannery start`, `stop` and `status`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import typer

from cannery.cli.options import open_workspace
from cannery.cli.output import JsonOption, note, report, table
from cannery.errors import CanneryError
from cannery_emulator.plan import MAX_REPLICAS


def start(
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=65535,
            help="The default is the project's, the last one or 8000. 0 is any.",
        ),
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Run in the background.")] = False,
    timing: Annotated[
        Literal["instant", "mainnet"] | None,
        typer.Option(help="mainnet waits for consensus. The default is cannery.toml's or instant."),
    ] = None,
    replicas: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=MAX_REPLICAS,
            help="Processes for each subnet. The default is cannery.toml's or 1.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Start the project's local network."""
    from threading import Thread

    from cannery_emulator import control

    workspace = open_workspace()
    folder, wishes = workspace.network_dir, workspace.wishes
    wishes = wishes._replace(timing=timing or wishes.timing, replicas=replicas or wishes.replicas)

    def announce(running: control.Running) -> None:
        report(running._asdict(), running.url, as_json=as_json)

    if running := control.find(folder):
        if port and not running.url.endswith(f":{port}"):
            raise CanneryError(f"The network is running at {running.url}. `cannery stop` it first.")
        if difference := wishes.needs_restart(found := control.status(folder)):
            raise CanneryError(f"{difference} `cannery stop` it first.")
        note("The network is running already.")
        workspace.compare(found)
        announce(running)
        return

    port = wishes.port_for(folder) if port is None else port
    if detach:
        announce(control.start(folder, port, wishes.plan()))
        workspace.review()
        return

    control.bind(port).close()  # before there is a folder to leave behind
    from cannery_emulator import supervisor

    def on_ready(running: control.Running) -> None:
        announce(running)
        # This thread is the one that has to answer.
        Thread(target=lambda: workspace.compare(control.ask(running.url)), daemon=True).start()

    note("Starting the network. Ctrl-C stops it.")
    supervisor.run(folder, port, wishes.plan(), on_ready)


def stop(as_json: JsonOption = False) -> None:
    """Stop the local network. Its state is kept."""
    from cannery_emulator import control

    was_running = control.stop(open_workspace().network_dir)
    text = "Stopped the network." if was_running else "The network is not running."
    report({"was_running": was_running}, text, as_json=as_json)


def status(as_json: JsonOption = False) -> None:
    """Show whether the local network is running, and how it is doing."""
    from cannery.project import faults
    from cannery.project.subnets import labels, shape
    from cannery_emulator import control

    found = control.status(open_workspace().network_dir)
    subnets = found["subnets"]
    rows = [(it, found[it]) for it in ("state", "url", "timing")]
    rows.append(("clock", "paused" if found["is_paused"] else None))
    rows.append(("supervisor pid", found["pid"]))
    names = labels(it["name"] for it in subnets)
    for place, subnet in enumerate(subnets):
        subnet["faults"] = [faults.plain(it, place) for it in subnet["faults"]]
        title = f"subnet {names[place]}" if subnet["name"] or len(subnets) > 1 else "subnet"
        rows.append((title, f"{subnet['id']} ({shape(subnet['kind'], subnet['nodes'])})"))
        rows += ((f"  {name}", value) for name, value in _facts(subnet))
        rows += (("  fault", faults.describe(it, names)) for it in subnet["faults"])
        rows.append(("  halted", subnet["halted"]))
        rows += (("  notice", it) for it in subnet["notices"])
    report(found, table(row for row in rows if row[1] is not None), as_json=as_json)


def _facts(subnet: dict[str, Any]) -> Iterator[tuple[str, object]]:
    replicas = subnet["replicas"]
    of_process = ("pid", "restarts", "last_exit") if len(replicas) == 1 else ()
    for key in (*of_process, "height", "canisters"):
        yield key.replace("_", " "), subnet[key]
    for number, replica in enumerate(() if of_process else replicas):
        keys = "pid", "height", "restarts"
        known = (f"{key} {replica[key]}" for key in keys if replica[key] is not None)
        yield f"replica {number}", ", ".join(known)
        yield "  last exit", replica["last_exit"]
