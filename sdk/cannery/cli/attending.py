"""A student's commands in a class: `cannery workshop join`, `deploy` and `call`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cannery.cli.output import JsonOption, note, report
from cannery.errors import CanneryError, UsageError
from cannery_emulator.legible import line

if TYPE_CHECKING:
    from cannery.workshop.seat import Seat

_DONE = {"install": "installed", "reinstall": "reinstalled", "upgrade": "upgraded"}


def join(
    link: Annotated[
        str, typer.Argument(metavar="LINK", help="The class's, or your own from its page.")
    ],
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="A new or empty one, for the lessons.")
    ] = Path("lessons"),
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Yours. Your own link needs none.")
    ] = None,
    language: Annotated[
        Literal["python", "rust"], typer.Option("--language", "-l", help="Which language.")
    ] = "python",
    as_json: JsonOption = False,
) -> None:
    """Join a class, to work in your own editor."""
    import shlex

    from cannery.workshop import seat

    name, first = seat.join(link, name, language, folder.absolute())
    joined = {"name": name, "path": str(folder.absolute())}
    report(joined, f"Joined as {line(name)}. The lessons are in {folder}.", as_json=as_json)
    note(f"Next: cd {shlex.quote(os.path.relpath(first))} && cannery workshop read")


def deploy(
    reinstall: Annotated[
        bool, typer.Option("--reinstall", help="Wipe the lesson's canisters, and do not upgrade.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Deploy this lesson to the class's network."""
    seat = _seat("deploy")
    note(f"Building {seat.canister}")
    done = seat.deploy(reinstall=reinstall)
    if done["printed"]:
        note(done["printed"].rstrip())
    for lesson in done["removed"]:
        note(f"The canisters of {lesson} were removed, to keep within your limit.")
    shown = {key: done[key] for key in ("canister", "mode", "removed")}
    report(shown, f"{seat.canister} ({done['canister']}): {_DONE[done['mode']]}", as_json=as_json)


def call(
    canister: Annotated[
        str, typer.Argument(metavar="CANISTER", help="One of this lesson's, OWNER/NAME, or an id.")
    ],
    method: Annotated[str, typer.Argument(metavar="METHOD", help="The method's name.")],
    arguments: Annotated[str, typer.Argument(metavar="[ARGS]", help="Candid text.")] = "()",
    identity: Annotated[
        Literal["anonymous"] | None, typer.Option(help="Call with no key, and not as yourself.")
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Call a query as an update.")] = False,
    trace: Annotated[bool, typer.Option("--trace", help="Show the tree of calls too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Call a canister on the class's network."""
    from contextlib import suppress

    seat = _seat("call")
    target = {"canister": seat.resolve(canister), "method": method, "arguments": arguments}
    sent = seat.client.post(
        "/api/v1/me/calls", **target, anonymous=bool(identity), as_update=update
    )
    with suppress(CanneryError):  # the call has run, and its answer must not be lost
        found = seat.client.get(f"/api/v1/me/calls/{sent['request_id']}/trace")
        costs = f"{found['instructions']:,} instructions, {int(found['cycles']):,} cycles"
        note(found["text"] if trace else costs)
    answer = sent["answer"]
    is_reply = answer and answer["kind"] == "reply"
    report(sent, answer["text"] if is_reply else "", as_json=as_json)
    if not answer:
        raise CanneryError("The call was sent, and has had no answer yet.")
    if not is_reply:
        raise CanneryError(f"Rejected ({answer['code']}): {answer['text']}")


def _seat(command: str) -> "Seat":
    from cannery.workshop.seat import find_seat

    if seat := find_seat(Path.cwd()):
        return seat
    raise UsageError(
        "This folder is not from a class, which `cannery workshop join LINK` makes. On your own "
        f"network, it is `cannery {command}`."
    )
