"""`cannery test`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from cannery.cli.output import JsonOption, note, report

PASS_ON = {"ignore_unknown_options": True}

_PYTEST_MISUSE = 4
_OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def run_tests(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[PYTEST_ARGUMENT]...", help="Passed to pytest.")
    ] = None,
    seed: Annotated[
        str | None,
        typer.Option(metavar="N", help="Seeds the network and the examples. It can be 'random'."),
    ] = None,
    accept_budgets: Annotated[
        bool, typer.Option("--accept-budgets", help="Record what flows cost in budgets.toml.")
    ] = False,
    coverage: Annotated[
        bool, typer.Option("--coverage", help="Report which lines ran, and write lcov.info.")
    ] = False,
    lcov: Annotated[
        str | None, typer.Option(metavar="FILE", help="As --coverage, into that file.")
    ] = None,
    min_coverage: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="As --coverage, and fail if fewer lines ran."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Build the project's canisters, and run its tests with pytest."""
    import json
    import subprocess
    from contextlib import nullcontext
    from tempfile import TemporaryDirectory

    from cannery.coverage import special
    from cannery.errors import UsageError
    from cannery.project.manifest import load_project
    from cannery.testing.builds import FOLDER_VARIABLE, Builds

    coverage = coverage or lcov is not None or min_coverage is not None
    if coverage and accept_budgets:
        raise UsageError(special.NO_BUDGETS)
    project, line = load_project(), list(arguments or ())
    # Paths mean what the shell's completion meant by them. With none, all the tests run.
    names_a_path = any(os.path.exists(it.partition("::")[0]) for it in line)  # noqa: PTH110
    with TemporaryDirectory(prefix="cannery-test-") as scratch:
        builds, results = Builds(project, Path(scratch)), Path(scratch, "results.xml")
        with special.wanted() if coverage else nullcontext():
            for canister in builds.canisters:
                note(f"Building {canister.name}{' for coverage' * coverage}")
                builds.module(canister.name)
        findings = Path(scratch, "findings.json")
        values = {
            "seed": seed,
            "lcov": lcov and Path(lcov).absolute(),
            "min-coverage": min_coverage,
        }
        own = [f"--cannery-{option}={it}" for option, it in values.items() if it is not None]
        own += ["--cannery-coverage"] * coverage + ["--cannery-accept-budgets"] * accept_budgets
        own += [f"--junit-xml={results}", f"--cannery-json={findings}"] if as_json else []
        status = subprocess.call(
            [sys.executable, "-m", "pytest", *own, *line],
            cwd=None if names_a_path else project.root,
            env={**os.environ, FOLDER_VARIABLE: scratch},
            stdout=sys.stderr if as_json else None,
        )
        if as_json and results.exists():
            found = json.loads(findings.read_bytes()) if findings.exists() else {}
            report({"tests": _read_results(results), **found}, "", as_json=True)
    raise typer.Exit(2 if status == _PYTEST_MISUSE else int(status != 0))


def _read_results(path: Path) -> list[dict[str, str]]:
    from xml.etree import ElementTree

    return [
        {
            "name": f"{case.get('classname')}.{case.get('name')}".lstrip("."),
            "outcome": next((_OUTCOMES[it.tag] for it in case if it.tag in _OUTCOMES), "passed"),
        }
        for case in ElementTree.parse(path).iter("testcase")
    ]
