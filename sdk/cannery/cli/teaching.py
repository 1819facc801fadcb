"""The teacher's commands for a class: `cannery workshop start`, `board` and `results`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cannery.cli.dashboard import NoOpenOption, show_link
from cannery.cli.options import parse_bytes, parse_cycles
from cannery.cli.output import JsonOption, note, report
from cannery.errors import UsageError

if TYPE_CHECKING:
    from cannery.workshop.classroom.room import Room

FolderArgument = Annotated[Path, typer.Argument(metavar="[FOLDER]", help="The class's own folder.")]

_FOLDER = Path("class")
_HOST = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?")


def _number(text: str, least: int, most: int) -> Any:
    return typer.Option(metavar="N", min=least, max=most, help=text)


def start(
    folder: FolderArgument = _FOLDER,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The address to give students.")
    ] = None,
    port: Annotated[int | None, _number("At first 8100. 0 is any.", 0, 65535)] = None,
    course: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="At first Cannery's own.")
    ] = None,
    roster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only those in this CSV can join.")
    ] = None,
    seats: Annotated[
        int | None, _number("Students, with no roster. At first 100.", 1, 1000)
    ] = None,
    cycles: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="Each one's allowance. At first 50t.")
    ] = None,
    canisters: Annotated[int | None, _number("Each one's canisters. At first 4.", 1, 100)] = None,
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For a canister. At first 128MiB.")
    ] = None,
    rate: Annotated[
        int | None, _number("Each one's requests a second. At first 10.", 2, 1000)
    ] = None,
    timing: Annotated[
        Literal["instant", "mainnet"] | None, typer.Option(help="At first instant.")
    ] = None,
    outcall_hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--outcall-host",
            metavar="HOST[:PORT]",
            help="Canisters may make outcalls to it. It can be repeated. At first, none.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Serve a class, whose students need only a browser.

    The class keeps every option but --listen and --url for its next start.
    """
    from ipaddress import IPv4Address

    from cannery.workshop.classroom.hosting import GRANT
    from cannery.workshop.classroom.roster import read_roster
    from cannery.workshop.classroom.serve import Wishes, serve
    from cannery.workshop.course import load_course

    try:
        address = IPv4Address(listen)
    except ValueError:
        raise UsageError(
            f"--listen takes an IPv4 address such as 0.0.0.0, not {listen!r}."
        ) from None
    if url is not None and not re.fullmatch(r"https?://[A-Za-z0-9._:\[\]-]+/?", url):
        raise UsageError(f"--url is like http://192.168.1.5:8100, with no path, not {url!r}.")
    allowance = None if cycles is None else parse_cycles(cycles)
    if allowance is not None and allowance < GRANT:
        raise UsageError(f"--cycles must be at least {GRANT:,}, which one canister takes.")
    given = {
        "port": port,
        "course": course and str(load_course(course).folder),
        "seats": seats,
        "cycles": allowance,
        "canisters": canisters,
        "memory_mib": None if memory is None else _mebibytes(memory),
        "rate": rate,
        "timing": timing,
        "outcall_hosts": _hosts(outcall_hosts) if outcall_hosts else None,
    }
    changes = {key: it for key, it in given.items() if it is not None}
    names = read_roster(roster) if roster else None

    def announce(room: "Room") -> None:
        _invite(room, as_json=as_json)
        if room.settings.has_roster:
            note(f"The class list has {len(room.store.students)} names.")
        if address.is_loopback and not url:
            note("Only this machine can open that. For the room, add --listen 0.0.0.0.")
        note(f"For your board, in another terminal: {_command('board', folder)}")

    note("Starting the class. Ctrl-C stops it, and loses nothing.")
    serve(folder.absolute(), Wishes(changes, names, address, url and url.rstrip("/")), announce)


def board(
    folder: FolderArgument = _FOLDER, no_open: NoOpenOption = False, as_json: JsonOption = False
) -> None:
    """Open the teacher's board of a running class."""
    from cannery.workshop.classroom.client import ClassClient
    from cannery.workshop.classroom.store import open_store

    with open_store(folder.absolute()) as store:
        url, token = store.settings.local_url, store.settings.token
    if url is None:
        raise UsageError(f"That class has never run. Start it: {_command('start', folder)}")
    ticket = ClassClient(url, token).post("/_/control/invite")
    show_link(f"{url}/board#ticket={ticket}", no_open=no_open, as_json=as_json)


def results(folder: FolderArgument = _FOLDER, as_json: JsonOption = False) -> None:
    """Print a class's results as CSV, whether or not it is running."""
    from cannery.workshop.classroom import export
    from cannery.workshop.classroom.store import open_store
    from cannery.workshop.course import load_course

    with open_store(folder.absolute()) as store:
        rows = export.rows(load_course(store.settings.course), store.students.values())
    if as_json:
        report({"students": rows}, "", as_json=True)
    else:
        sys.stdout.buffer.write(export.as_csv(rows).encode())


def _mebibytes(size: str) -> int:
    count, rest = divmod(parse_bytes(size), 1 << 20)
    if rest or not 64 <= count <= 4096:
        raise UsageError(f"--memory is a whole number of MiB from 64MiB to 4GiB, not {size!r}.")
    return count


def _hosts(typed: list[str]) -> list[str]:
    hosts = [it.lower() for it in typed if it != "none"]
    if wrong := next((it for it in hosts if not _HOST.fullmatch(it)), None):
        raise UsageError(
            f"--outcall-host takes a name such as example.com, or none, not {wrong!r}."
        )
    return hosts


def _invite(room: "Room", *, as_json: bool) -> None:
    import io

    import segno

    picture = io.StringIO()
    segno.make(room.link, micro=False).terminal(picture, compact=True)
    text = f"{picture.getvalue()}\n{room.link}\n\nOr open {room.url} and type {room.settings.code}"
    report({"link": room.link, "url": room.url, "code": room.settings.code}, text, as_json=as_json)


def _command(verb: str, folder: Path) -> str:
    import shlex

    return shlex.join(["cannery", "workshop", verb, *([] if folder == _FOLDER else [str(folder)])])
