"""`cannery cache`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cannery.cli.options import parse_bytes
from cannery.cli.output import JsonOption, report, size, table
from cannery_emulator.paths import cache_dir, jobs_dir

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: JsonOption = False) -> None:
    """Show what Cannery keeps that it can make again, or collect its garbage."""
    if context.invoked_subcommand:
        return
    from dataclasses import asdict

    from cannery.flow import Runtime

    with Runtime() as runtime:
        usage = runtime.usage()
    folders = sorted(it for it in cache_dir().glob("*/") if it != jobs_dir())
    others = {folder.name: _bytes_in(folder) for folder in folders}
    rows = [
        ("jobs", size(usage.bytes), f"{usage.results:,} results, {usage.objects:,} objects"),
        *((name, size(count), "") for name, count in others.items()),
    ]
    told = {"path": str(cache_dir()), "jobs": asdict(usage), "other_bytes": others}
    report(told, f"{cache_dir()}\n{table(rows)}", as_json=as_json)


@app.command()
def gc(
    keep: Annotated[
        str, typer.Option(metavar="SIZE", help="How much to keep, of what was used last.")
    ] = "1GiB",
    as_json: JsonOption = False,
) -> None:
    """Evict results and objects of jobs. They are computed again if they are needed."""
    from dataclasses import asdict

    from cannery.flow import Runtime

    keep_bytes = parse_bytes(keep)
    with Runtime() as runtime:
        before = runtime.usage()
        runtime.collect(keep_bytes)
        after = runtime.usage()
    freed = max(0, before.bytes - after.bytes)
    text = f"Freed {size(freed)}, and kept {size(after.bytes)}."
    report({"freed_bytes": freed, "jobs": asdict(after)}, text, as_json=as_json)


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                total += os.lstat(f"{parent}/{name}").st_size
            except OSError:  # Another process has removed it.
                continue
    return total
