"""`cannery explore`: a project's tests, run by pytest once for each seed."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cannery.errors import CanneryError
from cannery.flow.hosts import Host, from_json, to_json
from cannery.flow.values import Value
from cannery.testing.builds import FOLDER_VARIABLE, Builds
from cannery.testing.campaigns import shipment
from cannery.testing.campaigns.parts import seeds_of
from cannery.testing.schedules.campaign import TALLY_VARIABLE

_PASSED, _FAILED = 0, 1
_PYTEST_VARIABLES = "PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"


def describe_test(builds: Builds, arguments: list[str]) -> dict[str, Any]:
    """With no absolute path, since a worker has the project elsewhere."""

    def is_path(argument: str) -> bool:
        return os.path.exists(argument.partition("::")[0])  # noqa: PTH110

    def relative(argument: str) -> str:
        path, separator, test = argument.partition("::")
        if not (is_path(argument) and Path(path).is_absolute()):
            return argument
        return os.path.relpath(Path(path).resolve()) + separator + test

    # What tests import is an input too. This notices when it is installed anew, not when edited.
    installed = (it.name for folder in sys.path[1:] for it in Path(folder).glob("*.dist-info"))
    root = builds.project.root
    return {
        "arguments": list(map(relative, arguments)),
        # Where `cannery test` would run pytest.
        "folder": os.path.relpath(Path.cwd() if any(map(is_path, arguments)) else root, root),
        "variables": {name: os.environ.get(name, "") for name in _PYTEST_VARIABLES},
        "installed": sorted(installed),
    }


def _explore(project: Value, test: Value, part: Value) -> Value:
    results = []
    for seed in seeds_of(part):
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            results.append(_run(project, from_json(test), seed, Path(folder).resolve()))
    return to_json(results)


def _run(project: Value, test: dict[str, Any], seed: int, folder: Path) -> dict[str, Any]:
    builds, tally = shipment.unpack(project, folder), folder / "tally"
    tally.touch()
    (working_folder := builds.project.root / test["folder"]).mkdir(parents=True, exist_ok=True)
    variables = {FOLDER_VARIABLE: str(builds.folder), TALLY_VARIABLE: str(tally)}
    own = ["-qq", "--color=no", "-p", "no:cacheprovider", f"--cannery-seed={seed}"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *own, *test["arguments"]],
        cwd=working_folder,
        env={**os.environ, **test["variables"], **variables},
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
