"""Rust canisters, with no tool but cargo."""

import json
import logging
import re
import subprocess
import tomllib
from collections.abc import Mapping
from pathlib import Path

from cannery.build.candid import extract_candid
from cannery.build.script import without_secrets
from cannery.build.toolchain import NO_LINKER, TARGET, ensure_toolchain, find_linker
from cannery.build.wasm import has_metadata, with_metadata
from cannery.candid import SERVICE_SECTION
from cannery.coverage import special
from cannery.errors import BuildError
from cannery.files import read_text, shown

_log = logging.getLogger(__name__)


def cargo_build(
    folder: Path,
    package: str,
    *,
    candid: str | None = None,
    locked: bool = False,
    crate: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> bytes:
    """The release build of `package`, with `candid` embedded, or else the Candid it exports."""
    module = _module_of(
        package, crate, _compile(folder, package, variables or {}, locked=locked)
    ).read_bytes()
    if candid is None and has_metadata(module, SERVICE_SECTION):
        return module
    if candid := candid or extract_candid(module):
        return with_metadata(module, SERVICE_SECTION, candid, "public")
    _log.warning(
        "%s has no Candid, so only raw calls will work. End it with `ic_cdk::export_candid!();`.",
        package,
    )
    return module


def cargo_package(folder: Path) -> bytes:
    """The release build of the package in `folder`, as it is."""
    manifest = folder / "Cargo.toml"
    try:
        package = tomllib.loads(read_text(manifest))["package"]["name"]
    except tomllib.TOMLDecodeError as error:
        raise BuildError(f"{shown(manifest)} is not TOML: {error}.") from None
    except (KeyError, TypeError):
        raise BuildError(f"{shown(manifest)} names no package. Give a package's folder.") from None
    return _module_of(package, None, _compile(folder, package, {}, locked=False)).read_bytes()


def _compile(folder: Path, package: str, variables: Mapping[str, str], *, locked: bool) -> bytes:
    folder = folder.absolute()
    if not any((parent / "Cargo.toml").is_file() for parent in (folder, *folder.parents)):
        raise BuildError(f"There is no Cargo.toml in {folder} or above it.")
    profile = special.CARGO_OPTIONS if special.is_wanted() else ("--release",)
    command = ["cargo", "build", *profile, "--target", TARGET, "--package", package]
    command += ["--message-format", "json-render-diagnostics", *(["--locked"] if locked else [])]
    environment = {**without_secrets(ensure_toolchain(folder).environment), **variables}
    cargo = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=False
    )
    if cargo.returncode != 0:
        raise BuildError("cargo failed, as it says above." if find_linker() else NO_LINKER)
    return cargo.stdout


def _module_of(package: str, crate: str | None, cargo_output: bytes) -> Path:
    """Only cargo knows where it put the module: workspaces and settings both move it."""
    # An id ends in `#name@1.0.0`, or in `/name#1.0.0` if the folder has the package's name.
    package_id = re.compile(rf"[/#]{re.escape(package)}[#@]\d[^/#@]*$")
    for line in cargo_output.splitlines():
        if not line.startswith(b'{"reason":"compiler-artifact"'):
            continue
        artifact = json.loads(line)
        if package_id.search(artifact["package_id"]):
            for file in map(Path, artifact["filenames"]):
                is_wanted = crate is None or file.stem in (crate, crate.replace("-", "_"))
                if file.suffix == ".wasm" and is_wanted:
                    return file
    raise BuildError(
        f"cargo made no Wasm module of {crate or package}. "
        'Its Cargo.toml needs `crate-type = ["cdylib"]` under `[lib]`.'
    )
