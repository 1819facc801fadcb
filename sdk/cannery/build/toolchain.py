"""Finds a Rust toolchain that can compile to Wasm: the user's if it can, or else Cannery's own."""

import logging
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cannery.build import conda
from cannery.errors import BuildError
from cannery_emulator.paths import cache_dir

TARGET = "wasm32-unknown-unknown"
RUST_VERSION = "1.96"

NO_LINKER = (
    "There is no C linker (`cc`), which Rust needs for macros and build scripts. "
    "Install one: `apt install gcc`, `dnf install gcc` or `xcode-select --install`."
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Toolchain:
    bin_dir: Path
    is_managed: bool
    """Whether Cannery installed it."""

    @property
    def environment(self) -> dict[str, str]:
        """This process's environment, with `cargo` and `rustc` meaning this toolchain's."""
        if not self.is_managed:
            return dict(os.environ)
        return {**os.environ, "PATH": os.pathsep.join([str(self.bin_dir), *os.get_exec_path()])}

    def version(self, folder: Path) -> str:
        return _output(folder, str(self.bin_dir / "cargo"), "--version") or "cargo"


def find_toolchain(folder: Path) -> Toolchain | None:
    """A toolchain that is ready now. The `folder` matters, as rustup picks a version by it."""
    if cargo := shutil.which("cargo"):
        libraries = _output(folder, "rustc", "--print", "target-libdir", "--target", TARGET)
        if libraries and Path(libraries).is_dir():
            return Toolchain(Path(cargo).parent, is_managed=False)
    if conda.is_installed(_managed_prefix()):
        return Toolchain(_managed_prefix() / "bin", is_managed=True)
    return None


def ensure_toolchain(folder: Path) -> Toolchain:
    """As `find_toolchain`, but adds the target to the user's Rust or installs one if it must."""
    return find_toolchain(folder) or _add_target(folder) or _install_managed()


def find_linker() -> str | None:
    return shutil.which("cc")


def _add_target(folder: Path) -> Toolchain | None:
    if not shutil.which("rustup"):
        return None
    _log.warning("Adding the %s target with rustup.", TARGET)
    _output(folder, "rustup", "target", "add", TARGET)
    return find_toolchain(folder)


def _install_managed() -> Toolchain:
    prefix = _managed_prefix()
    _log.warning(
        "Installing Rust %s for %s in %s. This happens once.", RUST_VERSION, TARGET, prefix
    )
    try:
        conda.install([f"rust {RUST_VERSION}.*", f"rust-std-{TARGET} {RUST_VERSION}.*"], prefix)
    except BuildError as error:
        raise BuildError(
            f"There is no Rust toolchain for {TARGET}, and installing one failed: {error}\n"
            f"Check the connection, or install Rust and run `rustup target add {TARGET}`."
        ) from error
    return Toolchain(prefix / "bin", is_managed=True)


def _managed_prefix() -> Path:
    return cache_dir() / "toolchains" / f"rust-{RUST_VERSION}"


def _output(folder: Path, *command: str) -> str | None:
    """What a command prints, or `None` if it is missing or fails."""
    try:
        printed = subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(printed).strip()
