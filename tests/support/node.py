"""Runs the scripts in tests/clients with the packages of its package.json."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from support import npm

CLIENTS = Path(__file__).parents[1] / "clients"


def node_modules():
    return npm.install((CLIENTS / "package.json").read_text())


@contextmanager
def _beside_packages(script):
    """Node looks for a module's packages beside it, and has no setting for another place."""
    source = CLIENTS / script
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(source.parent, Path(scratch, "scripts"))
        Path(scratch, "node_modules").symlink_to(node_modules())
        Path(scratch, "package.json").write_text('{"type": "module"}')
        yield folder / source.name


def run_node(script, given, env=None):
    """A script, named from tests/clients, reads `given` and prints its result, both in JSON."""
    with _beside_packages(script) as copy:
        done = subprocess.run(
            ["node", copy.name],
            cwd=copy.parent,
            env={**os.environ, **(env or {})},
            input=json.dumps(given),
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


class Browser:
    """Its methods are the actions of js/browse.js."""

    def __init__(self, driver):
        self._driver = driver

    def __getattr__(self, action):
        if action.startswith("_"):
            raise AttributeError(action)
        return partial(self._do, action)

    def _do(self, *step):
        print(json.dumps(step), file=self._driver.stdin, flush=True)
        outcome = json.loads(self._driver.stdout.readline() or '{"error": "The driver ended."}')
        assert "error" not in outcome, outcome["error"]
        return outcome["result"]


@contextmanager
def chromium():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not program:
        assert "CHROMIUM" not in os.environ, "CHROMIUM names no program."
        pytest.skip("Put `chromium` on PATH, or name the browser in CHROMIUM.")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with (
        _beside_packages("js/browse.js") as script,
        subprocess.Popen(["node", script, program], **pipes) as driver,
    ):
        yield Browser(driver)


def browse(*steps):
    """What each step, an action of js/browse.js and its argument, gave in Chromium."""
    with chromium() as browser:
        return [getattr(browser, action)(*arguments) for action, *arguments in steps]
