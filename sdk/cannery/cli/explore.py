"""`cannery explore`."""

from pathlib import Path
from typing import Annotated

import typer

from cannery.cli import jobs
from cannery.cli.output import JsonOption, note, report

_SEEDS_NAMED = 10


def explore(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[PYTEST_ARGUMENT]...", help="Passed to pytest.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**62, metavar="N", help="The first seed.")] = 0,
    seeds: jobs.SeedsOption = 16,
    workers: jobs.WorkersOption = None,
    on: jobs.OnOption = None,
    fresh: jobs.FreshOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run tests with many seeds on all cores, so that `explore` samples more schedules."""
    import shlex
    from tempfile import TemporaryDirectory

    from cannery.project.manifest import load_project
    from cannery.testing.builds import Builds
    from cannery.testing.campaigns import exploring, shipment
    from cannery.testing.campaigns.parts import run_parts

    project, line, wanted = load_project(), list(arguments or ()), range(seed, seed + seeds)
    with TemporaryDirectory(prefix="cannery-explore-") as scratch:
        note("Building the project")
        builds = Builds(project, Path(scratch))
        inputs = shipment.pack(builds, with_sources=True), exploring.describe_test(builds, line)
    note(f"Exploring with {jobs.seeds_text(wanted)}")
    with jobs.open_runtime(workers, on, fresh) as runtime, jobs.progress_bar("Parts") as progress:
        results = run_parts(runtime, exploring.EXPLORE, inputs, wanted, progress)
    jobs.note_remembered(results)

    schedules = sum(it["schedules"] for it in results.by_seed)
    failed = [
        {"seed": it["seed"], "output": it["failure"]} for it in results.by_seed if it["failure"]
    ]
    text = f"No failure with {jobs.seeds_text(wanted)}, in {schedules:,} schedules."
    if failed:
        named = [str(it["seed"]) for it in failed[:_SEEDS_NAMED]] + ["..."] * bool(
            failed[_SEEDS_NAMED:]
        )
        again = shlex.join(["cannery", "test", "--seed", named[0], *line])
        text = (
            f"{failed[0]['output']}\n\n{len(failed)} of {seeds} seeds failed: {', '.join(named)}\n"
            f"Repeat the first with: {again}"
        )
    summary = {"seed": seed, "seeds": seeds, "schedules": schedules, "failures": failed}
    report(summary, text, as_json=as_json)
    if failed:
        raise typer.Exit(1)
