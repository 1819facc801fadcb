"""Builds the canisters in tests/canisters."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from cannery.build.rust import cargo_build
from cannery_emulator.paths import cache_dir

SOURCES = Path(__file__).parents[1] / "canisters"
MOTOKO = "motoko@3.17.1"


def build_rust(package, cargo_env):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in cargo_env.items():
            patch.setenv(name, value)
        return cargo_build(SOURCES / "rust", package, locked=True)


def build_motoko(main, width):
    """With a `width` of 64, the module has enhanced orthogonal persistence."""
    folder, home = SOURCES / "motoko", _motoko_home()
    sources = b"".join(file.read_bytes() for file in sorted(folder.iterdir()))
    module = home / f"{main}-{width}-{hashlib.sha256(sources).hexdigest()[:16]}.wasm"
    if not module.exists():
        wasm = subprocess.check_output(
            ["node", folder / "compile.js", main, str(width)],
            env={**os.environ, "NODE_PATH": str(home / "node_modules")},
            timeout=600,
        )
        draft = module.with_suffix(f".{os.getpid()}")
        draft.write_bytes(wasm)
        draft.replace(module)
    return module.read_bytes()


def install_moc(folder):
    """Writes a `moc` into `folder`, and returns its path."""
    modules, script = _motoko_home() / "node_modules", Path(__file__).with_name("moc.js")
    moc = folder / "moc"
    moc.write_text(f'#!/bin/sh\nNODE_PATH="{modules}" exec node "{script}" "$@"\n')
    moc.chmod(0o755)
    return moc


def _motoko_home():
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("The Motoko compiler needs Node.js and npm.")
    home = cache_dir() / "test-tools" / MOTOKO
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        # Moved into place once whole, so that an interrupted install is not taken for a good one.
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            draft = Path(scratch, "draft")
            options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            command = ["npm", "install", "--prefix", draft, *options, MOTOKO]
            subprocess.run(command, check=True, timeout=600)
            draft.rename(home)
    return home
