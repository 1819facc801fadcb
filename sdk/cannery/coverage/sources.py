"""Tells the user's own source from that of libraries, and code from what can never run."""

import re
from contextlib import suppress
from pathlib import Path

# Cargo leaves one of these in its registry, its git checkouts, `target` and each vendored crate.
_NOT_WRITTEN_HERE = "CACHEDIR.TAG", ".cargo-ok", ".cargo-checksum.json"
# The body of a stub for another canister's method, and the interface that only a build asks for.
_NEVER_RUN = re.compile(rb"\s*(\.\.\.|(\w+::)*export_candid!\(\);)\s*((#|//).*)?")


def is_own(file: Path, root: Path) -> bool:
    """It may lie outside `root`, as the other crates of a workspace can."""
    with suppress(OSError):
        folders = [it for it in file.parents if not root.is_relative_to(it)]
        return file.is_file() and not any(
            folder.name == "rustlib" or any((folder / it).exists() for it in _NOT_WRITTEN_HERE)
            for folder in folders
        )
    return False


def lines_that_never_run(file: Path) -> set[int]:
    with suppress(OSError):
        lines = enumerate(file.read_bytes().splitlines(), 1)
        return {number for number, text in lines if _NEVER_RUN.fullmatch(text)}
    return set()
