import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from cannery.cores import usable_cores
from cannery_emulator.paths import cache_dir

# A shell starts background jobs with Ctrl-C ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests often wait for a network or a browser, so one more keeps the cores busy."""
    return usable_cores() + 1


@dataclass
class Cli:
    """Runs the real `cannery` in a process of its own, in `cwd` unless told otherwise."""

    cwd: Path
    env: dict[str, str]

    def __call__(self, *args, status=0, cwd=None, env=None, timeout=900):
        """Runs a command to its end, and checks that it exits with `status` and no traceback."""
        done = subprocess.run(
            **self._invocation(args, cwd, env), capture_output=True, timeout=timeout, check=False
        )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def spawn(self, *args, cwd=None, env=None):
        """Starts a command as a terminal would: in its own process group, for Ctrl-C to reach."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(**self._invocation(args, cwd, env), **pipes, process_group=0)

    def _invocation(self, args, cwd, env):
        return {
            "args": [sys.executable, "-m", "cannery", *map(str, args)],
            "cwd": cwd or self.cwd,
            "env": {**os.environ, **self.env, **(env or {})},
            "stdin": subprocess.DEVNULL,
            "text": True,
        }


@pytest.fixture(scope="session")
def cli_in(tmp_path_factory):
    """Gives the command in a folder, with a config folder of its own and the user's cache."""
    return lambda cwd: Cli(cwd, {"CANNERY_CONFIG_DIR": str(tmp_path_factory.mktemp("config"))})


@pytest.fixture
def cli(cli_in, tmp_path):
    return cli_in(tmp_path)


@pytest.fixture
def write(tmp_path):
    """Writes bytes or indented text to a path under `tmp_path`."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)
        return path

    return write


@pytest.fixture(scope="session")
def cargo_env():
    """Keeps the target folder of canister builds in the cache, so that reruns are quick."""
    return {"CARGO_TARGET_DIR": str(cache_dir() / "test-target")}


@pytest.fixture(scope="session")
def template_project(tmp_path_factory, cargo_env):
    """`cannery init hello`, built. Tests share it, so copy it before changing it."""
    folder = tmp_path_factory.mktemp("template")
    cli = Cli(folder, {"CANNERY_CONFIG_DIR": str(folder / "config"), **cargo_env})
    cli("init", "hello")
    cli("build", cwd=folder / "hello")
    return folder / "hello"
