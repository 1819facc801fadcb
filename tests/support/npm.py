"""Node.js, and packages for it, in the cache."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from cannery.build import conda
from cannery_emulator.paths import cache_dir

NODE = "nodejs=22"


def install(manifest):
    """The `node_modules` for the text of a package.json. From then on, `node` is on PATH."""
    tools = cache_dir() / "test-tools"
    if not (shutil.which("node") and shutil.which("npm")):
        conda.install([NODE], prefix := tools / NODE.replace("=", "-"))
        os.environ["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    home = tools / f"npm-{hashlib.sha256(manifest.encode()).hexdigest()[:16]}"
    tools.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not home.exists():
            _install_at(home, manifest)
    return home / "node_modules"


def _install_at(home, manifest):
    """Moved into place once whole, so that an interrupted install is not taken for a good one."""
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        (draft / "package.json").write_text(manifest)
        # `@dfinity/pic` has a script that would download PocketIC.
        options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *options], cwd=draft, check=True, timeout=600)
        draft.rename(home)
