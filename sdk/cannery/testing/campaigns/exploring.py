"""`cannery explore`: a project's tests, run by pytest once for each seed."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from cannery.errors import CanneryError
from cannery.flow.hosts import Host, from_json, to_json
from cannery.flow.values import Value
from cannery.testing.builds import FOLDER_VARIABLE, Builds
from cannery.testing.campaigns import shipment
from cannery.testing.campaigns.parts import seeds_of
from cannery.testing.schedules.campaign import TALLY_VARIABLE

_PASSED, _FAILED = 0, 1


def describe_test(builds: Builds, arguments: list[str]) -> dict[str, Any]:
    """With paths from the project's root, since a worker has the project elsewhere."""

    def from_root(argument: str) -> str:
        path, separator, test = argument.partition("::")
        if not (path and os.path.exists(path)):  # noqa: PTH110
            return argument
        return os.path.relpath(Path(path).resolve(), builds.project.root) + separator + test

    # What tests import is an input too. This notices when it is installed anew, not when edited.
    installed = (it.name for folder in sys.path[1:] for it in Path(folder).glob("*.dist-info"))
    return {"arguments": list(map(from_root, arguments)), "installed": sorted(installed)}


def _explore(project: Value, test: Value, part: Value) -> Value:
    arguments = from_json(test)["arguments"]
    return to_json([_run(project, arguments, seed) for seed in seeds_of(part)])


def _run(project: Value, arguments: list[str], seed: int) -> dict[str, Any]:
    folder = Path(mkdtemp()).resolve()
    builds, tally = shipment.unpack(project, folder), folder / "tally"
    tally.touch()
    own = ["-qq", "--color=no", "-p", "no:cacheprovider", f"--cannery-seed={seed}"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *own, *arguments],
        cwd=builds.project.root,
        env={**os.environ, FOLDER_VARIABLE: str(builds.folder), TALLY_VARIABLE: str(tally)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    output = done.stdout.decode(errors="replace").replace(f"{builds.project.root}{os.sep}", "")
    if done.returncode not in (_PASSED, _FAILED):  # It says nothing of the seed, so is not kept.
        raise CanneryError(f"pytest ran no test, or did not finish.\n{output}".strip())
    schedules = sum(map(int, tally.read_text().split()))
    failure = output.strip() if done.returncode == _FAILED else None
    return {"seed": seed, "schedules": schedules, "failure": failure}


EXPLORE = Host("explore", _explore, is_isolated=True)
