"""The module that `deploy` or `upgrade` is given, in whichever form."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from cannery import candid
from cannery.build.wasm import is_module
from cannery.coverage import special
from cannery.errors import ProjectError, UsageError
from cannery.files import read_bytes, read_text, shown
from cannery.network.reject import Reject
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir
from cannery_emulator.values import RejectCode

if TYPE_CHECKING:
    from cannery.project.model import Project

ModuleSource = str | PathLike[str] | bytes

_SUFFIXES = ".wasm", ".gz", ".wat", ".py"


@dataclass(frozen=True)
class Module:
    """A module that has passed mainnet's validation."""

    wasm: bytes
    interface: candid.Interface | None
    keeps_heap: bool
    """It uses Motoko's enhanced orthogonal persistence."""

    def encode_init(self, values: tuple[object, ...]) -> bytes:
        if self.interface:
            return self.interface.encode_init(values)
        if values:
            raise UsageError(
                "The module carries no Candid to encode init arguments by. Pass `candid=`, or "
                "pass them encoded as `arg=`."
            )
        return candid.NO_ARGUMENTS


@dataclass(frozen=True)
class Built:
    """The path of a module that was asked for by its canister's name."""

    project: "Project"
    name: str
    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def declared_argument(self, *, is_upgrade: bool) -> bytes | None:
        """What the project's files say to pass, if anything."""
        from cannery.project.release import from_module

        canister = self.project.canister(self.name)
        if not (canister.init_args or canister.upgrade_args):
            return None
        release = from_module(self.project, canister, self.path)
        return release.given_upgrade_argument if is_upgrade else release.given_argument


def load(source: ModuleSource, did: candid.CandidSource | None = None) -> Module:
    source = resolve(source)
    beside = source.project.interface_file(source.name) if isinstance(source, Built) else None
    wasm = read(source)
    if problem := _native.check_module(wasm, code_cache_dir()):
        raise Reject(RejectCode.CANISTER_ERROR, "IC0505", problem)
    metadata = _native.read_metadata(wasm)
    interface = candid.load(did) if did is not None else candid.from_metadata(metadata.get)
    if beside and not interface and beside.is_file():  # as under `dfx`
        interface = candid.load(beside)
    if special.is_wanted():
        from cannery.coverage.measure import include

        include(wasm)
    return Module(wasm, interface, "enhanced-orthogonal-persistence" in metadata)


def read(source: ModuleSource) -> bytes:
    if isinstance(source, bytes | bytearray):
        return bytes(source)
    if not isinstance(source, str | PathLike):
        raise UsageError(f"A module is a path, a canister's name or bytes, not {type(source)}.")
    path = Path(source)
    if path.suffix == ".py":
        from cannery.compiler.canister import compile_canister

        return compile_canister(path)
    try:
        if path.suffix == ".wat":
            return _native.assemble_wat(read_text(path), shown(path))
        wasm = read_bytes(path)
    except ProjectError as error:
        raise UsageError(str(error)) from None
    if not is_module(wasm):
        raise UsageError(f"{shown(path)} is not a Wasm module, gzipped or plain.")
    return wasm


def is_name(source: str) -> bool:
    """Whether it names a canister, and not a file. A dependency's is `path:name`."""
    own = source.rpartition(":")[2]
    return Path(own).name == own and Path(own).suffix not in _SUFFIXES


def resolve(source: ModuleSource) -> ModuleSource:
    """Builds the canister that `source` names, if it is a name."""
    if not (isinstance(source, str) and is_name(source)):
        return source
    from cannery.build.canister import build_canister
    from cannery.project.manifest import load_project

    project = load_project()
    return Built(project, source, build_canister(project, project.canister(source)))
