"""Runs a canister's steps or recipe, and keeps the result."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from cannery.build.dfx import build_dfx, check_type, expected_ids
from cannery.build.finish import mark_special
from cannery.build.prebuilt import read_prebuilt
from cannery.build.recipes import check_recipe, run_recipe
from cannery.build.script import OUTPUT_VARIABLE, run_commands
from cannery.build.wasm import is_module
from cannery.coverage import special
from cannery.errors import BuildError, ProjectError
from cannery.files import write_atomically
from cannery.project.model import Canister, Project
from cannery.project.root import state_dir
from cannery.project.steps import Build, ScriptStep
from cannery_emulator.values import Principal


def check_buildable(canister: Canister) -> None:
    """Refuses, by name, a way of building that Cannery lacks."""
    check_recipe(canister)
    check_type(canister)


def triage(project: Project) -> tuple[list[Canister], dict[str, str]]:
    """The canisters that Cannery can build, and for each of the others, why it is left out."""
    able, unable = [], {}
    for canister in project.select(project.canisters):
        try:
            for needed in project.select([canister.name]):
                check_buildable(needed)
        except ProjectError as refusal:
            unable[canister.name] = f"{canister.name} is left out. {refusal}"
        else:
            able.append(canister)
    return able, unable


def build_canister(
    project: Project, canister: Canister, ids: Mapping[str, Principal] | None = None
) -> Path:
    """Builds `canister` and returns its module's path. A failed build leaves the last one.

    A canister of `dfx.json` is told `ids`, by default those that the local network gives.
    """
    check_buildable(canister)
    for needed in project.select([canister.name])[:-1]:
        if not project.interface_file(needed.name).is_file():
            build_canister(project, needed, ids)
    try:
        if canister.dfx:
            module = build_dfx(project, canister, ids or expected_ids(project))
        elif canister.build:
            module = _run_steps(canister.build, canister.folder, project.site.environment)
        else:
            module = run_recipe(canister)
        module = mark_special(module) if special.is_wanted() else module
    except BuildError as error:
        raise BuildError(f"Cannot build {canister.name}. {error}") from error
    artifact = project.artifact(canister.name)
    if special.is_wanted():  # kept apart, so that it is never taken for the module to ship
        artifact = state_dir(project.root) / "coverage" / artifact.name
    write_atomically(artifact, module)
    if not canister.dfx:  # one may be left from when the project was a `dfx.json`
        project.interface_file(canister.name).unlink(missing_ok=True)
    return artifact


def _run_steps(build: Build, folder: Path, environment: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="cannery-build-") as scratch:
        output = Path(scratch, "output.wasm")
        variables = {OUTPUT_VARIABLE: str(output), "ICP_CLI_ENVIRONMENT": environment}
        for step in build.steps:
            if isinstance(step, ScriptStep):
                run_commands(step.lines, folder, variables)
            else:
                output.write_bytes(read_prebuilt(step))
        if not output.is_file():
            raise BuildError(f'No step wrote a module to "${OUTPUT_VARIABLE}".')
        module = output.read_bytes()
    if not is_module(module):
        raise BuildError("What its steps produced is not a Wasm module, plain or gzipped.")
    return module
