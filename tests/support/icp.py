"""DFINITY's `icp`, kept from telemetry, update checks and the user's own settings."""

import json
import os
import platform
import subprocess

import pytest

from support.node import node_modules

_SETTINGS = {"v": 1, "telemetry-enabled": False, "update-check": "disabled"}


class Icp:
    def __init__(self, home, cwd, env=None):
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            pytest.skip("tests/clients/package.json has `icp` for Linux on x86-64 only.")
        self.cwd = cwd
        self._program = node_modules() / "@icp-sdk" / "icp-cli-linux-x64" / "bin" / "icp"
        self._env = {"ICP_HOME": str(home), "DO_NOT_TRACK": "1", "no_proxy": "127.0.0.1"}
        self._env |= env or {}
        # Written by hand, or the command that turns the check off would itself make one.
        (home / "settings").mkdir(parents=True, exist_ok=True)
        (home / "settings" / "settings.json").write_text(json.dumps(_SETTINGS))

    def __call__(self, *args, fails=False):
        """What it printed, or if it is meant to fail, what it complained of."""
        done = subprocess.run(
            [self._program, *map(str, args)],
            cwd=self.cwd,
            env={**os.environ, **self._env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return (done.stderr if fails else done.stdout).strip()
