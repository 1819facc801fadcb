"""Builds the canisters in tests/canisters."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest

from cannery.build.rust import cargo_build
from support import npm

SOURCES = Path(__file__).parents[1] / "canisters"
MOTOKO = '{"dependencies": {"motoko": "3.17.1"}}'


def build_rust(package, cargo_env):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in cargo_env.items():
            patch.setenv(name, value)
        return cargo_build(SOURCES / "rust", package, locked=True)


def build_motoko(main, width):
    """With a `width` of 64, the module has enhanced orthogonal persistence."""
    folder, modules = SOURCES / "motoko", npm.install(MOTOKO)
    sources = b"".join(file.read_bytes() for file in sorted(folder.iterdir()))
    module = modules.parent / f"{main}-{width}-{hashlib.sha256(sources).hexdigest()[:16]}.wasm"
    if not module.exists():
        wasm = subprocess.check_output(
            ["node", folder / "compile.js", main, str(width)],
            env={**os.environ, "NODE_PATH": str(modules)},
            timeout=600,
        )
        draft = module.with_suffix(f".{os.getpid()}")
        draft.write_bytes(wasm)
        draft.replace(module)
    return module.read_bytes()


def install_moc(folder):
    """Writes a `moc` into `folder`, and returns its path."""
    modules, script = npm.install(MOTOKO), Path(__file__).with_name("moc.js")
    moc = folder / "moc"
    moc.write_text(f'#!/bin/sh\nNODE_PATH="{modules}" exec node "{script}" "$@"\n')
    moc.chmod(0o755)
    return moc
