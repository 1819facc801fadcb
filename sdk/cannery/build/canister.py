"""Runs a canister's steps or recipe, and keeps the result."""

import tempfile
from pathlib import Path

from cannery.build.files import write_atomically
from cannery.build.prebuilt import read_prebuilt
from cannery.build.rust import run_rust_recipe
from cannery.build.script import OUTPUT_VARIABLE, run_script
from cannery.build.wasm import is_module
from cannery.errors import BuildError
from cannery.project.manifest import Canister, Project
from cannery.project.root import state_dir
from cannery.project.steps import RUST_RECIPE, Build, OtherRecipe, RustRecipe, ScriptStep


def build_canister(project: Project, canister: Canister) -> Path:
    """Builds `canister` and returns its module's path. A failed build leaves the last one."""
    try:
        module = _build(canister)
    except BuildError as error:
        raise BuildError(f"Cannot build {canister.name}. {error}") from error
    artifact = state_dir(project.root) / "artifacts" / f"{canister.name}.wasm"
    write_atomically(artifact, module)
    return artifact


def _build(canister: Canister) -> bytes:
    match canister.recipe or canister.build:
        case RustRecipe(configuration=configuration):
            return run_rust_recipe(canister.folder, canister.name, configuration)
        case OtherRecipe(type=name):
            raise canister.place.at("recipe", "type").error(
                f"Cannery cannot run the recipe {name!r}, only {RUST_RECIPE!r}. "
                "Replace it with `build` steps: `icp project show` prints those it stands for."
            )
        case build:
            assert build, "a canister has a recipe or steps"
            return _run_steps(build, canister.folder)


def _run_steps(build: Build, folder: Path) -> bytes:
    with tempfile.TemporaryDirectory(prefix="cannery-build-") as scratch:
        output = Path(scratch, "output.wasm")
        for step in build.steps:
            if isinstance(step, ScriptStep):
                run_script(step, folder, output)
            else:
                output.write_bytes(read_prebuilt(step))
        if not output.is_file():
            raise BuildError(f'No step wrote a module to "${OUTPUT_VARIABLE}".')
        module = output.read_bytes()
    if not is_module(module):
        raise BuildError("What its steps produced is not a Wasm module, plain or gzipped.")
    return module
