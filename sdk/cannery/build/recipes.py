"""What DFINITY's recipes do, with no tool but the compiler."""

import shlex

from cannery.build.finish import Section, finish
from cannery.build.motoko import compile_motoko, uses_mops
from cannery.build.prebuilt import read_prebuilt
from cannery.build.rust import cargo_build
from cannery.candid import SERVICE_SECTION, standalone
from cannery.errors import BuildError
from cannery.project.model import Canister
from cannery.project.steps import (
    NATIVE_RECIPES,
    MotokoConfiguration,
    MotokoRecipe,
    OtherRecipe,
    PrebuiltConfiguration,
    PrebuiltRecipe,
    PrebuiltStep,
    RustConfiguration,
    RustRecipe,
)


def check_recipe(canister: Canister) -> None:
    match canister.recipe:
        case OtherRecipe(type=name):
            raise canister.place.at("recipe", "type").error(
                f"Cannery cannot run the recipe {name!r}, only {', '.join(NATIVE_RECIPES)}. "
                "Replace it with `build` steps: `icp project show` prints those it stands for. Or "
                "name the other canisters, and leave this one to `icp`."
            )
        case MotokoRecipe(configuration=MotokoConfiguration(main=None)):
            raise canister.place.at("recipe").error(
                "Cannery does not read canisters from mops.toml. Name the source as `main` in the "
                "recipe's configuration, or replace the recipe with `build` steps."
            )


def run_recipe(canister: Canister) -> bytes:
    recipe, folder = canister.recipe, canister.folder
    assert isinstance(recipe, RustRecipe | MotokoRecipe | PrebuiltRecipe)
    configuration = recipe.configuration
    metadata = [Section(it.name, it.value, "private") for it in configuration.metadata]
    match configuration:
        case RustConfiguration(package=package, candid=did, locked=locked):
            candid = standalone(did) if did else None
            module = cargo_build(
                folder, package or canister.name.rpartition(":")[2], candid=candid, locked=locked
            )
        case MotokoConfiguration(main=main, args=args, candid=did):
            assert main
            packtool = "mops sources" if uses_mops(folder) else ""
            module = compile_motoko(folder, main, _words(args), packtool)
            metadata += [Section(SERVICE_SECTION, standalone(did), "public")] if did else []
        case PrebuiltConfiguration(path=path, sha256=sha256):
            module = read_prebuilt(
                PrebuiltStep.model_construct(type="pre-built", path=path, sha256=sha256)
            )
    return finish(module, metadata, shrink=configuration.shrink, compress=configuration.compress)


def _words(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError as error:
        raise BuildError(f"The recipe's `args` cannot be read: {error}.") from None
