"""Builds the tests' own Rust programs, such as those in tests/clients/rust."""

import subprocess
from pathlib import Path

from cannery_emulator.paths import cache_dir

_CRATE = Path(__file__).parents[1] / "clients" / "rust"


def build_client(name):
    return build_program(_CRATE, name)


def build_program(crate, name):
    """The executable. Its target folder is in the cache, so that reruns are quick."""
    target = cache_dir() / "test-clients"
    command = ["cargo", "build", "--quiet", "--locked", "--bin", name, "--target-dir", target]
    subprocess.run(command, cwd=crate, check=True, timeout=3600)
    return target / "debug" / name
