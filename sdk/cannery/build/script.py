"""The `script` step: shell commands, run as `icp` runs them."""

import os
import subprocess
import sysconfig
from pathlib import Path

from cannery.build.toolchain import TARGET, ensure_toolchain
from cannery.errors import BuildError
from cannery.project.steps import ScriptStep

OUTPUT_VARIABLE = "ICP_WASM_OUTPUT_PATH"

_STDERR = 2  # `sys.stderr` may have no descriptor, as in a notebook


def run_script(step: ScriptStep, folder: Path, output: Path) -> None:
    for command in step.lines:
        needs_rust = "cargo" in command and TARGET in command
        environment = {
            **(ensure_toolchain(folder).environment if needs_rust else os.environ),
            OUTPUT_VARIABLE: str(output),
            "ICP_CLI_ENVIRONMENT": "local",
        }
        # So that a step finds `cannery` in a virtual environment that is not activated.
        path = [*os.get_exec_path(environment), sysconfig.get_path("scripts")]
        environment["PATH"] = os.pathsep.join(path)
        # Stdout is for Cannery's results, so a script's goes to stderr.
        status = subprocess.call(command, shell=True, cwd=folder, env=environment, stdout=_STDERR)
        if status != 0:
            ending = f"exited with status {status}" if status > 0 else f"got signal {-status}"
            raise BuildError(f"The command `{command.strip()}` {ending}.")
