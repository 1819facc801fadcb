"""What the commands that run jobs share: their options, their runtime and their progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli.output import note

if TYPE_CHECKING:
    from cannery.flow.runtime import Progress, Runtime
    from cannery.testing.campaigns.parts import Results

WorkersOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="How many run at once. [one for each core]")
]
OnOption = Annotated[
    str | None, typer.Option("--on", metavar="ray://HOST:PORT", help="Run on that Ray cluster.")
]
FreshOption = Annotated[
    bool, typer.Option("--fresh", help="Do it all again, and remember none of it.")
]
SeedsOption = Annotated[
    int, typer.Option(min=1, max=10**9, metavar="N", help="How many seeds to try, from --seed on.")
]


def open_runtime(workers: int | None, on: str | None, fresh: bool, **limits: Any) -> "Runtime":
    from cannery.flow import Runtime

    return Runtime(store=not fresh, workers=workers, on=on, **limits)


@contextmanager
def progress_bar(title: str) -> Iterator["Progress"]:
    """Only a terminal gets one, and it is gone at the end."""
    if not sys.stderr.isatty():
        yield lambda done, known: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(title, *columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, known: bar.update(task, completed=done, total=known)


def seeds_text(seeds: range) -> str:
    return f"seed {seeds.start}" if len(seeds) == 1 else f"seeds {seeds.start} to {seeds[-1]}"


def note_remembered(results: "Results") -> None:
    if results.remembered:
        note(f"Remembered from an earlier run: {results.remembered} of {results.parts} parts.")
