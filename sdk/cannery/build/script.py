"""Shell commands, run as `icp` runs them."""

import os
import subprocess
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path

from cannery.build.toolchain import TARGET, ensure_toolchain
from cannery.coverage import special
from cannery.errors import BuildError
from cannery.keystore import FILE_VARIABLE, PASSWORD_VARIABLE

OUTPUT_VARIABLE = "ICP_WASM_OUTPUT_PATH"

STDERR = 2  # `sys.stderr` may have no descriptor, as in a notebook
_SECRETS = PASSWORD_VARIABLE, FILE_VARIABLE


def without_secrets(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """A build runs other people's code, which has no use for an identity's password."""
    return {name: it for name, it in environment.items() if name not in _SECRETS}


def secrets() -> dict[str, str]:
    """For the scripts that follow a deploy, and may call canisters."""
    return {name: os.environ[name] for name in _SECRETS if name in os.environ}


def run_commands(commands: Iterable[str], folder: Path, variables: Mapping[str, str]) -> None:
    for command in commands:
        needs_rust = "cargo" in command and TARGET in command
        inherited = ensure_toolchain(folder).environment if needs_rust else os.environ
        defaults = special.SCRIPT_VARIABLES if special.is_wanted() else {}
        environment = {**defaults, **without_secrets(inherited), **variables}
        # So that a step finds `cannery` in a virtual environment that is not activated.
        path = [*os.get_exec_path(environment), sysconfig.get_path("scripts")]
        environment["PATH"] = os.pathsep.join(path)
        # Stdout is for Cannery's results, so a script's goes to stderr.
        status = subprocess.call(command, shell=True, cwd=folder, env=environment, stdout=STDERR)
        if status != 0:
            ending = f"exited with status {status}" if status > 0 else f"got signal {-status}"
            raise BuildError(f"The command `{command.strip()}` {ending}.")
