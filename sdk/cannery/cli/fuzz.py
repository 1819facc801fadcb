"""`cannery fuzz`."""

from pathlib import Path
from typing import Annotated

import typer

from cannery.cli import jobs
from cannery.cli.output import JsonOption, note, report, result


def fuzz(
    name: Annotated[
        str,
        typer.Argument(metavar="CANISTER", help="A canister's name, or the path of a module."),
    ],
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", metavar="NAME", help="Call only this. It can be repeated."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs to try.")] = 100,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="The most steps in a run.")] = 30,
    max_instructions: Annotated[
        int, typer.Option(min=1, metavar="N", help="A call that takes more is a finding.")
    ] = 10**9,
    upgrades: Annotated[bool, typer.Option(help="Whether upgrades are among the steps.")] = True,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="The same seed gives the same runs.")
    ] = 0,
    seeds: jobs.SeedsOption = 1,
    workers: jobs.WorkersOption = None,
    on: jobs.OnOption = None,
    fresh: jobs.FreshOption = False,
    as_json: JsonOption = False,
) -> None:
    """Call a canister at random, and report traps, runaway cost and memory growth."""
    from dataclasses import asdict
    from tempfile import TemporaryDirectory

    from cannery.flow import blob
    from cannery.network import modules
    from cannery.project.manifest import load_project
    from cannery.testing.builds import Builds
    from cannery.testing.campaigns import fuzzing, shipment
    from cannery.testing.campaigns.parts import run_parts

    wanted, is_named = range(seed, seed + seeds), modules.is_name(name)
    canister = name if is_named else Path(name).name.partition(".")[0]
    brief = fuzzing.Brief(canister, methods, runs, steps, max_instructions, upgrades)
    with TemporaryDirectory(prefix="cannery-fuzz-") as scratch:
        source = Builds(load_project(), Path(scratch)) if is_named else Path(name)
        if isinstance(source, Builds):
            source.project.canister(name)
            note("Building the project")
        # What would stop every worker is told here, once, and they find the code compiled.
        brief.subject(source, seed, note)
        if isinstance(source, Builds):
            files = shipment.pack(source, with_sources=False)
        else:
            files = blob(modules.read(source))
    note(f"Fuzzing {name} with {jobs.seeds_text(wanted)}")
    with jobs.open_runtime(workers, on, fresh) as runtime, jobs.progress_bar("Parts") as progress:
        results = run_parts(runtime, fuzzing.FUZZ, (files, asdict(brief)), wanted, progress)
    jobs.note_remembered(results)

    found, calls = fuzzing.merge(results.by_seed), sum(it["calls"] for it in results.by_seed)
    for it in found:
        origin = f" (seed {it['seed']})" if seeds > 1 else ""
        (note if as_json else result)(f"{it['kind']}{origin}: {it['message']}\n{it.pop('story')}\n")
    count = f"{len(found) or 'No'} finding{'' if len(found) == 1 else 's'}"
    summary = {"canister": name, "seed": seed, "seeds": seeds, "calls": calls, "findings": found}
    report(summary, f"{count} in {calls:,} calls.", as_json=as_json)
    if found:
        raise typer.Exit(1)
