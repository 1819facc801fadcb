"""Rust canisters: what the `@dfinity/rust` recipe does, with no tool but cargo."""

import gzip
import json
import logging
import re
import subprocess
from pathlib import Path

from cannery.build.candid import extract_candid
from cannery.build.toolchain import NO_LINKER, TARGET, ensure_toolchain, find_linker
from cannery.build.wasm import has_metadata, with_metadata, without_debug_sections
from cannery.errors import BuildError
from cannery.project.files import read_text
from cannery.project.steps import RustConfiguration

_CANDID = "candid:service"

_log = logging.getLogger(__name__)


def run_rust_recipe(folder: Path, canister: str, configuration: RustConfiguration) -> bytes:
    module = cargo_build(
        folder,
        configuration.package or canister,
        candid=read_text(configuration.candid) if configuration.candid else None,
        locked=configuration.locked,
    )
    for entry in configuration.metadata:
        module = with_metadata(module, entry.name, entry.value, "private")
    if configuration.shrink:
        module = without_debug_sections(module)
    return gzip.compress(module, mtime=0) if configuration.compress else module


def cargo_build(
    folder: Path, package: str, *, candid: str | None = None, locked: bool = False
) -> bytes:
    """The release build of `package`, with `candid` embedded, or else the Candid it exports."""
    module = _compile(folder, package, locked=locked).read_bytes()
    if candid is None and has_metadata(module, _CANDID):
        return module
    if candid := candid or extract_candid(module):
        return with_metadata(module, _CANDID, candid, "public")
    _log.warning(
        "%s has no Candid, so only raw calls will work. End it with `ic_cdk::export_candid!();`.",
        package,
    )
    return module


def _compile(folder: Path, package: str, *, locked: bool) -> Path:
    folder = folder.absolute()
    if not any((parent / "Cargo.toml").is_file() for parent in (folder, *folder.parents)):
        raise BuildError(f"There is no Cargo.toml in {folder} or above it.")
    command = ["cargo", "build", "--release", "--target", TARGET, "--package", package]
    command += ["--message-format", "json-render-diagnostics", *(["--locked"] if locked else [])]
    environment = ensure_toolchain(folder).environment
    cargo = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=False
    )
    if cargo.returncode != 0:
        raise BuildError("cargo failed, as it says above." if find_linker() else NO_LINKER)
    return _module_of(package, cargo.stdout)


def _module_of(package: str, cargo_output: bytes) -> Path:
    """Only cargo knows where it put the module: workspaces and settings both move it."""
    # An id ends in `#name@1.0.0`, or in `/name#1.0.0` if the folder has the package's name.
    package_id = re.compile(rf"[/#]{re.escape(package)}[#@]\d[^/#@]*$")
    for line in cargo_output.splitlines():
        if not line.startswith(b'{"reason":"compiler-artifact"'):
            continue
        artifact = json.loads(line)
        if package_id.search(artifact["package_id"]):
            for file in map(Path, artifact["filenames"]):
                if file.suffix == ".wasm":
                    return file
    raise BuildError(
        f"cargo made no Wasm module of {package}. "
        'Its Cargo.toml needs `crate-type = ["cdylib"]` under `[lib]`.'
    )
