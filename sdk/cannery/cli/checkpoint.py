"""`cannery checkpoint`, `cannery reset` and `cannery replay`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli.options import IdentityOption, YesOption, command_group, open_workspace
from cannery.cli.output import JsonOption, confirm, note, report, size, table, timestamp
from cannery.errors import CanneryError, UsageError

if TYPE_CHECKING:
    from cannery.project.checkpoints import Checkpoints

app = command_group("Save the local network's state, go back to it, and hand it on.")

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="A checkpoint's name.")]
_MAX_HEIGHT = 2**64 - 1


def _checkpoints(identity: str | None = None) -> "Checkpoints":
    from cannery.project.checkpoints import Checkpoints

    return Checkpoints(open_workspace(identity))


@app.command()
def save(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="The default is checkpoint-1, and so on.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Keep the network's state under a name. The network goes on."""
    saved = _checkpoints().save(name)
    report(saved, f"Saved {saved['name']} at height {saved['height']}.", as_json=as_json)


@app.command("list")
def list_checkpoints(as_json: JsonOption = False) -> None:
    """List the saved checkpoints, and those that the network has made for itself."""
    found = _checkpoints().survey()
    rows = [("NAME", "HEIGHT", "TIME", "SIZE"), *map(_row, found)]
    report({"checkpoints": found}, table(rows) if found else "There are none.", as_json=as_json)
    for problem in filter(None, (it["problem"] for it in found)):
        note(problem)


def _row(it: dict[str, Any]) -> tuple[str, ...]:
    name = it["name"] or "(automatic)"
    if it["problem"]:
        return name, "?", "?", "?"
    return name, str(it["height"]), timestamp(it["time_ns"]), size(it["bytes"])


@app.command()
def restore(
    checkpoint: Annotated[
        str, typer.Argument(metavar="CHECKPOINT", help="A name, or a height that is still kept.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Take the network back to a checkpoint. What it replaces is kept as one."""
    is_height = re.fullmatch("[0-9]{1,19}", checkpoint)
    restored = _checkpoints().restore(int(checkpoint) if is_height else checkpoint)
    text = f"Restored {restored['name'] or 'the network'} at height {restored['height']}."
    report(restored, f"{text}{_fate(restored['replaced'])}", as_json=as_json)


def reset(as_json: JsonOption = False) -> None:
    """Start the local network afresh. What it held is kept as a checkpoint."""
    replaced = _checkpoints().reset()
    text = f"Reset the network.{_fate(replaced)}" if replaced else "There is no network to reset."
    report({"replaced": replaced}, text, as_json=as_json)


def _fate(replaced: dict[str, Any]) -> str:
    if name := replaced["kept_as"]:
        return f" `cannery checkpoint restore {name}` undoes this."
    if folder := replaced["moved_to"]:
        return f" The old one could not be opened, and is now in {folder}. {replaced['problem']}"
    return ""


@app.command()
def verify(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="The default is everything, and the log.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check every stored byte against its hash."""
    found = _checkpoints().verify(name)
    count, problems = found["checkpoints"], found["problems"]
    sound = f"{count} checkpoint{' is' if count == 1 else 's are'} sound."
    report(found, "\n".join(problems) or sound, as_json=as_json)
    if problems:
        raise CanneryError("Not everything is sound. Nothing was changed.")


@app.command()
def delete(name: NameArgument, yes: YesOption = False, as_json: JsonOption = False) -> None:
    """Delete a saved checkpoint."""
    checkpoints = _checkpoints()
    checkpoints.path(name)
    confirm(f"This deletes the checkpoint {name} for good.", yes=yes)
    checkpoints.delete(name)
    report({"name": name}, f"Deleted {name}.", as_json=as_json)


@app.command()
def export(
    words: Annotated[
        list[str],
        typer.Argument(metavar="[NAME] FILE", help="With no name, the network as it is now."),
    ],
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a checkpoint of all subnets as one file. It holds no identity's key."""
    if len(words) > 2 or not all(words):
        raise UsageError("Give a checkpoint's name and a file, or a file alone.")
    name, file = words[0] if len(words) == 2 else None, Path(words[-1])
    checkpoints = _checkpoints()
    if name:
        checkpoints.path(name)
    elif any(it["name"] == words[0] for it in checkpoints.survey()):
        raise UsageError(
            f"{file} is a checkpoint. Give a file after it, or write the network as it is now to "
            f"./{file}."
        )
    if file.exists() and not file.is_file():
        raise UsageError(f"{file} is not a file.")
    if file.exists():
        confirm(f"This replaces {file}.", yes=yes)
    exported = checkpoints.export(name, file)
    text = f"Exported height {exported['height']} to {file} ({size(file.stat().st_size)})."
    report(exported | {"path": str(file.absolute())}, text, as_json=as_json)


@app.command("import")
def import_checkpoint(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An exported checkpoint.")],
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="The default comes from the file's name.")
    ] = None,
    take_control: Annotated[
        bool, typer.Option("--take-control", help="Become a controller of every canister in it.")
    ] = False,
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add an exported checkpoint to the saved ones. A project with no network starts from it."""
    from cannery_emulator import control

    name = _name_for(file) if name is None else name
    checkpoints = _checkpoints(identity)
    imported = checkpoints.take_in(file, name, take_control=take_control)
    is_first = not control.exists(open_workspace().network_dir)
    if is_first:
        checkpoints.restore(name)
    step = (
        "The network starts from it."
        if is_first
        else f"`cannery checkpoint restore {name}` opens it."
    )
    text = f"Imported {name} at height {imported['height']}. {step}"
    report(imported | {"restored": is_first}, text, as_json=as_json)
    if count := imported["uncontrolled"]:
        note(
            f"You do not control {count} of its canisters, so you can call those but not upgrade "
            "them. Import it with --take-control to change that."
        )


def _name_for(file: Path) -> str:
    stem = re.sub(r"[^\w.-]+", "-", file.stem, flags=re.ASCII).strip("-_.")[:80]
    return stem if stem and not stem.isdigit() else f"imported-{stem}".rstrip("-")


def replay(
    to: Annotated[
        int | None,
        typer.Option(
            metavar="HEIGHT", min=0, max=_MAX_HEIGHT, help="Stop there, and save that state."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the block log again and check its hashes. The network is left as it is."""
    replayed = _checkpoints().replay(to)
    lines = [
        f"Replayed heights {it['from_height']} to {it['height']} with the recorded results "
        f"(blocks: {it['blocks']}, state hashes: {it['hashes_checked']}). The state hash is "
        f"{it['state_hash']}."
        for it in replayed["subnets"]
    ]
    if saved := replayed["checkpoint"]:
        lines.append(
            f"Saved that as {saved['name']}. Look at it with `cannery call --checkpoint "
            f"{saved['name']}`, or go back with `cannery checkpoint restore {saved['name']}`."
        )
    report(replayed, "\n".join(lines), as_json=as_json)
