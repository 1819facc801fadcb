import os
import subprocess
import sys

import pytest

from cannery_emulator.paths import cache_dir
from testing.canisters import COUNTER

MANIFEST = """
    canisters:
      - name: counter
        init_args: "(5)"
        settings:
          freezing_threshold: 7d
          controllers: [other-one]
          environment_variables: {MODE: test}
        build:
          steps:
            - type: script
              command: echo built >> builds.log; cp counter.wasm "$ICP_WASM_OUTPUT_PATH"
      - name: other-one
        init_args: "(0)"
        build:
          steps: [{type: pre-built, path: counter.wasm}]
"""
# Spares each run what has no part in it, and Hypothesis the making of its tables.
QUICK = {
    "PYTEST_ADDOPTS": "--assert=plain -p no:benchmark -p no:anyio -p no:cacheprovider",
    "HYPOTHESIS_STORAGE_DIRECTORY": str(cache_dir() / "hypothesis"),
}


@pytest.fixture
def project(write, cli):
    """Two counters, of which the first starts at 5. Returns a way to count its builds."""
    write("counter.wasm", COUNTER)
    log = write("icp.yaml", MANIFEST).with_name("builds.log")
    cli.env |= QUICK
    return lambda: log.read_text().count("built")


@pytest.fixture
def run_pytest(tmp_path):
    def run(*arguments, status=0):
        command = [sys.executable, "-m", "pytest", "-q", *arguments]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | QUICK,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
