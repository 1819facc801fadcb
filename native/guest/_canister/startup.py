"""Sets up a new interpreter. The result is kept, and every canister's build starts from it."""

import importlib
import os
import posix

import _ic0

from _canister import imports

# What most canisters import, and what showing a traceback does.
_PRELOADED = "cannery.cdk", "cannery.cdk._entry", "dataclasses", "traceback", "_canister.build"

_urandom = posix.urandom


def start() -> None:
    os.urandom = posix.urandom = urandom
    os.chdir(imports.PROJECT)
    imports.install()
    for name in _PRELOADED:
        importlib.import_module(name)


def urandom(size: int, /) -> bytes:
    if not _ic0.is_seeded():
        # Not an OSError or NotImplementedError, on which libraries fall back to weaker sources.
        raise RuntimeError(
            "There is no secure randomness until it is seeded. In an update method or a timer, "
            "first `await cannery.cdk.seed_randomness()`."
        )
    return _urandom(size)
