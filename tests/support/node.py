"""Runs the scripts in tests/clients with the packages of its package.json."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from cannery_emulator.paths import cache_dir

CLIENTS = Path(__file__).parents[1] / "clients"


def node_modules():
    """Installed once for each package.json, in the cache."""
    manifest = (CLIENTS / "package.json").read_bytes()
    home = cache_dir() / "test-tools" / f"clients-{hashlib.sha256(manifest).hexdigest()[:16]}"
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            (draft / "package.json").write_bytes(manifest)
            # `@dfinity/pic` has a script that would download PocketIC.
            options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *options], cwd=draft, check=True, timeout=600)
            draft.rename(home)
    return home / "node_modules"


def run_node(script, given, env=None):
    """A script, named from tests/clients, reads `given` and prints its result, both in JSON."""
    source = CLIENTS / script
    with tempfile.TemporaryDirectory() as scratch:
        # Node looks for a module's packages beside it, and has no setting for another place.
        folder = shutil.copytree(source.parent, Path(scratch, "scripts"))
        Path(scratch, "node_modules").symlink_to(node_modules())
        Path(scratch, "package.json").write_text('{"type": "module"}')
        done = subprocess.run(
            ["node", source.name],
            cwd=folder,
            env={**os.environ, **(env or {})},
            input=json.dumps(given),
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def browse(*steps):
    """What each step, an action of js/browse.js and its argument, gave in Chromium."""
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not chromium:
        assert "CHROMIUM" not in os.environ, "CHROMIUM names no program."
        pytest.skip("Put `chromium` on PATH, or name the browser in CHROMIUM.")
    return run_node("js/browse.js", {"executablePath": chromium, "steps": steps})
