"""A canister made ready to deploy: built, and checked as far as it can be without a network."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from cannery import candid
from cannery.build.canister import build_canister, check_buildable
from cannery.build.dfx import expected_ids
from cannery.errors import BuildError, CandidError, UsageError, suggest
from cannery.network import modules
from cannery.network.reject import Reject
from cannery.project.configure import named_principals
from cannery.project.model import Canister, Project
from cannery.project.settings import InitArgs
from cannery_emulator import _native
from cannery_emulator.values import Principal


@dataclass(frozen=True)
class Release:
    canister: Canister
    module: modules.Module
    given_argument: bytes | None
    """From the command line or the manifest."""
    given_upgrade_argument: bytes | None
    argument_text: str | None = None
    ids: Mapping[str, Principal] | None = None
    """Those that its build was told, if it is a canister of `dfx.json`."""
    is_chosen: bool = True
    """Otherwise another needs it, and a mode such as reinstall is not meant for it."""

    @property
    def name(self) -> str:
        return self.canister.name

    @property
    def module_hash(self) -> bytes:
        return sha256(self.module.wasm).digest()

    def argument(self, *, is_upgrade: bool = False) -> bytes:
        """Raises if none was given and the module needs one."""
        if (
            given := self.given_upgrade_argument if is_upgrade else self.given_argument
        ) is not None:
            return given
        try:
            return self.module.encode_init(())
        except CandidError as error:
            field = "`init_arg` in dfx.json" if self.canister.dfx else "`init_args` in icp.yaml"
            advice = f"Set {field}, or pass --argument."
            raise CandidError(f"Cannot deploy {self.name}. {error}. {advice}") from None


def check(project: Project, canister: Canister, *, sync: bool = True) -> None:
    """What can be found wrong before the time is spent on a build."""
    project.check_deployable(canister, sync=sync)
    check_buildable(canister)
    canister.settings.read_environment_variables()
    for name in named_principals(canister.settings):
        try:
            if name in project.left_out:
                environment = project.site.environment
                raise canister.place.at("settings").error(
                    f"These name {name}, which the environment {environment!r} does not list."
                )
            if name not in project.canisters:
                Principal(name)
        except UsageError:
            advice = suggest(name, project.canisters)
            raise canister.place.at("settings").error(
                f"{name!r} is neither a principal nor a canister of this project. {advice}"
            ) from None


def build_ids(
    project: Project, known: Mapping[str, Principal], new: Iterable[str]
) -> dict[str, Principal]:
    """What builds are told. On a connected network, only `new` canisters get a stand-in."""
    expected = expected_ids(project)
    foreseen = {it: expected[it] for it in new} if project.site.is_connected else expected
    declared = {name: it for name, it in known.items() if name in project.canisters}
    return {**foreseen, **declared, **project.remote}


def prepare(
    project: Project,
    canister: Canister,
    argument: str | None,
    ids: Mapping[str, Principal] | None = None,
) -> Release:
    """`argument` is Candid text that takes the place of the manifest's."""
    return from_module(project, canister, build_canister(project, canister, ids), argument, ids)


def from_module(
    project: Project,
    canister: Canister,
    path: Path,
    argument: str | None = None,
    ids: Mapping[str, Principal] | None = None,
) -> Release:
    """As `prepare`, for a canister that is built already."""
    ids = (ids or expected_ids(project)) if canister.dfx else None
    try:
        module = modules.load(path)
    except Reject as reject:
        raise BuildError(f"Cannot deploy {canister.name}. {reject.message}") from None
    if canister.dfx and not module.interface:
        module = replace(module, interface=candid.load(project.interface_file(canister.name)))
    if argument is not None:
        with candid.about("--argument"):
            given = _encode(argument, module)
        return Release(canister, module, given, given, argument, ids)
    initial = _encode_field(canister.init_args, module) if canister.init_args else None
    upgrade = _encode_upgrade(canister.upgrade_args, module) if canister.upgrade_args else initial
    return Release(canister, module, initial, upgrade, None, ids)


def with_final_ids(
    project: Project,
    releases: list[Release],
    known: Mapping[str, Principal],
    note: Callable[[str], None],
) -> list[Release]:
    """Builds again those that were told other ids than the canisters have got."""
    final = []
    for release in releases:
        if release.ids is None or release.ids == (ids := build_ids(project, known, ())):
            final.append(release)
        else:
            note(f"Building {release.name} again, with the new ids")
            final.append(prepare(project, release.canister, release.argument_text, ids))
    return final


def _encode_field(field: InitArgs, module: modules.Module) -> bytes:
    try:
        return _encode_written(field.read(), module)
    except CandidError as error:
        raise field.error(candid.explain(error)) from None


def _encode_upgrade(field: InitArgs, module: modules.Module) -> bytes:
    """Candid does not say what an upgrade takes, so text of another type is taken as it is."""
    try:
        return _encode_written(field.read(), module)
    except CandidError:
        return _encode_field(field, replace(module, interface=None))


def _encode_written(argument: str | bytes, module: modules.Module) -> bytes:
    """`dfx` lets a lone value go without its parentheses."""
    try:
        return _encode(argument, module)
    except CandidError as error:
        if not str(error).endswith('Expects "("'):  # only the parser can see past comments
            raise
    return _encode(f"({argument!s}\n)", module)


def _encode(argument: str | bytes, module: modules.Module) -> bytes:
    if isinstance(argument, bytes):
        return argument
    init = module.interface.init if module.interface else None
    return init.parse(argument) if init else _native.parse_untyped(argument)
