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
    as_json: JsonOption = False,
) -> None:
    """Build the project's canisters, and run its tests with pytest."""
    import subprocess
    from tempfile import TemporaryDirectory

    from cannery.project.manifest import load_project
    from cannery.testing.builds import FOLDER_VARIABLE, Builds

    project, line = load_project(), list(arguments or ())
    # Paths mean what the shell's completion meant by them. With none, all the tests run.
    names_a_path = any(os.path.exists(it.partition("::")[0]) for it in line)  # noqa: PTH110
    with TemporaryDirectory(prefix="cannery-test-") as scratch:
        builds, results = Builds(project, Path(scratch)), Path(scratch, "results.xml")
        for canister in builds.canisters:
            note(f"Building {canister.name}")
            builds.module(canister.name)
        own = [f"--cannery-seed={seed}"] if seed is not None else []
        own += [f"--junit-xml={results}"] if as_json else []
        status = subprocess.call(
            [sys.executable, "-m", "pytest", *own, *line],
            cwd=None if names_a_path else project.root,
            env={**os.environ, FOLDER_VARIABLE: scratch},
            stdout=sys.stderr if as_json else None,
        )
        if as_json and results.exists():
            report({"tests": _read_results(results)}, "", as_json=True)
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
