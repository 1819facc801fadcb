"""`cannery fuzz`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli.output import JsonOption, note, report, result

if TYPE_CHECKING:
    from cannery.network.handle import Canister
    from cannery.testing.steps import Step
    from cannery.testing.subject import Subject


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
    as_json: JsonOption = False,
) -> None:
    """Call a canister at random, and report traps, runaway cost and memory growth."""
    from tempfile import TemporaryDirectory

    from hypothesis.configuration import set_hypothesis_home_dir

    from cannery.testing.fuzzer import Fuzzer
    from cannery.testing.subject import Subject
    from cannery_emulator.paths import cache_dir

    set_hypothesis_home_dir(cache_dir() / "hypothesis")  # and not in the working folder
    found = []
    with TemporaryDirectory(prefix="cannery-fuzz-") as scratch:
        subject = Subject(_deploy(name, seed, Path(scratch)), methods=methods, upgrade=upgrades)
        note(f"Fuzzing {name} with seed {seed}")
        fuzzer = Fuzzer(subject, max_instructions)
        for finding in fuzzer.findings(runs, steps, seed):
            found.append(finding._asdict() | {"steps": [_json(subject, x) for x in finding.steps]})
            repeated = f", {finding.repeats:,} times" if finding.repeats > 1 else ""
            story = f"{subject.tell(finding.steps)}{repeated}"
            (note if as_json else result)(f"{finding.kind}: {finding.message}\n{story}\n")

    count = f"{len(found) or 'No'} finding{'' if len(found) == 1 else 's'}"
    summary = {"canister": name, "seed": seed, "calls": fuzzer.calls, "findings": found}
    report(summary, f"{count} in {fuzzer.calls:,} calls.", as_json=as_json)
    if found:
        raise typer.Exit(1)


def _deploy(name: str, seed: int, scratch: Path) -> "Canister":
    """A canister of the project comes with all the others, which it may call."""
    from functools import cache

    from cannery.network.modules import is_name
    from cannery.network.outcalls import HttpFailure
    from cannery.project.manifest import load_project
    from cannery.testing.builds import Builds
    from cannery.testing.project import deploy_project
    from cannery.testing.sandbox import Sandbox

    builds = cache(lambda: Builds(load_project(), scratch))
    net = Sandbox(builds, seed=seed)
    net.mock_http(lambda _: HttpFailure("`cannery fuzz` makes no HTTPS requests."))
    if not is_name(name):
        return net.deploy(name)
    builds().project.canister(name)
    note("Building the project")
    return deploy_project(net, builds(), note)[name]


def _json(subject: "Subject", step: "Step") -> dict[str, Any]:
    from cannery.testing.steps import Advance, Call

    match step:
        case Call(caller, method):
            argument = {"candid": subject.argument_text(step), "hex": subject.encode(step)}
            return {"step": "call", "caller": caller, "method": method, **argument}
        case Advance(seconds):
            return {"step": "advance", "seconds": seconds}
    return {"step": "upgrade"}
