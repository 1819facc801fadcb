"""`cannery clock`: pauses the running network, steps it, and moves its time."""

from typing import Annotated

import typer

from cannery.cli.options import command_group, open_workspace
from cannery.cli.output import JsonOption, note, report, timestamp
from cannery.errors import UsageError

app = command_group("Pause the running network, step it, and move its time.")

_MAX_ROUNDS = 10_000


@app.command()
def show(as_json: JsonOption = False) -> None:
    """Show whether the network is paused, and its last blocks."""
    _report(as_json=as_json)


@app.command()
def pause(as_json: JsonOption = False) -> None:
    """Stop making blocks. Updates wait, and queries still answer."""
    _order("pause")
    _report(as_json=as_json)


@app.command()
def resume(as_json: JsonOption = False) -> None:
    """Make blocks again."""
    _order("resume")
    _report(as_json=as_json)


@app.command()
def step(
    rounds: Annotated[
        int, typer.Argument(metavar="ROUNDS", min=1, max=_MAX_ROUNDS, help="How many.")
    ] = 1,
    as_json: JsonOption = False,
) -> None:
    """Run a round on each subnet, and leave the network paused."""
    for _ in range(rounds):
        _order("step")
    _report(as_json=as_json)


@app.command()
def advance(
    duration: Annotated[str, typer.Argument(metavar="DURATION", help="Such as 90, 15m or 7d.")],
    as_json: JsonOption = False,
) -> None:
    """Move the canisters' time forward. Timers fall due and rent is charged."""
    from pydantic import TypeAdapter, ValidationError

    from cannery.project.fields import Seconds

    try:
        seconds = TypeAdapter(Seconds).validate_python(duration)
    except ValidationError:
        raise UsageError(
            f"{duration!r} is not a duration. Give whole seconds, or a number in one of: "
            "s, m, h, d, w."
        ) from None
    _order("advance", seconds=seconds)
    if _report(as_json=as_json):
        note("The new time shows with the next block. `cannery clock step` makes one.")


def _order(verb: str, **arguments: object) -> None:
    from cannery_emulator import control

    control.order(open_workspace().network_dir, verb, **arguments)


def _report(*, as_json: bool) -> bool:
    """Returns whether the network is paused."""
    from cannery.project.subnets import labels
    from cannery_emulator import control

    status = control.running_status(open_workspace().network_dir)
    subnets, is_paused = status["subnets"], bool(status["is_paused"])
    lines = [f"The network is {'paused' if is_paused else 'running'}."]
    for label, it in zip(labels(it["name"] for it in subnets), subnets, strict=True):
        lines.append(f"subnet {label}: height {it['height']}, made at {timestamp(it['time_ns'])}")
    lines += filter(None, (it["halted"] for it in subnets))
    shown = [{key: it[key] for key in ("height", "time_ns", "halted")} for it in subnets]
    report({"is_paused": is_paused, "subnets": shown}, "\n".join(lines), as_json=as_json)
    return is_paused
