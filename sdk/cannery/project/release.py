"""A canister made ready to deploy: built, and checked as far as it can be without a network."""

from dataclasses import dataclass
from hashlib import sha256

from cannery import candid
from cannery.build import build_canister
from cannery.errors import BuildError, CandidError, UsageError, suggest
from cannery.network import modules
from cannery.network.reject import Reject
from cannery.project.configure import named_principals
from cannery.project.manifest import Canister, Project
from cannery_emulator import _native
from cannery_emulator.values import Principal


@dataclass(frozen=True)
class Release:
    canister: Canister
    module: modules.Module
    given_argument: bytes | None
    """From the command line or the manifest."""

    @property
    def name(self) -> str:
        return self.canister.name

    @property
    def module_hash(self) -> bytes:
        return sha256(self.module.wasm).digest()

    def argument(self) -> bytes:
        """Raises if none was given and the module needs one."""
        if self.given_argument is not None:
            return self.given_argument
        try:
            return self.module.encode_init(())
        except CandidError as error:
            advice = "Set `init_args` in icp.yaml, or pass --argument."
            raise CandidError(f"Cannot deploy {self.name}. {error}. {advice}") from None


def check(project: Project, canister: Canister) -> None:
    """What can be found wrong before the time is spent on a build."""
    project.check_deployable(canister)
    canister.settings.read_environment_variables()
    for name in named_principals(canister.settings):
        try:
            if name not in project.canisters:
                Principal(name)
        except UsageError:
            advice = suggest(name, project.canisters)
            raise canister.place.at("settings").error(
                f"{name!r} is neither a principal nor a canister of this project. {advice}"
            ) from None


def prepare(project: Project, canister: Canister, argument: str | None) -> Release:
    """`argument` is Candid text that takes the place of the manifest's `init_args`."""
    path = build_canister(project, canister)
    try:
        module = modules.load(path)
    except Reject as reject:
        raise BuildError(f"Cannot deploy {canister.name}. {reject.message}") from None
    if argument is not None:
        with candid.about("--argument"):
            return Release(canister, module, _encode(argument, module))
    if canister.init_args is None:
        return Release(canister, module, None)
    try:
        return Release(canister, module, _encode(canister.init_args.read(), module))
    except CandidError as error:
        raise canister.place.at("init_args").error(str(error)) from None


def _encode(argument: str | bytes, module: modules.Module) -> bytes:
    if isinstance(argument, bytes):
        return argument
    init = module.interface.init if module.interface else None
    return init.parse(argument) if init else _native.parse_untyped(argument)
