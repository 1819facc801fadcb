"""Folders to start from: those that Cannery ships, and new ones, never over anyone's work."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from cannery.errors import UsageError
from cannery.files import drafting, shown


def shipped(name: str) -> Path:
    """A wheel has it inside the package, and a checkout at its top."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parents[1] / name


def check_vacant(folder: Path) -> None:
    if (folder.is_symlink() or folder.exists()) and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f"{shown(folder)} is already in use, and is left as it is. Name another folder."
        )


def create_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """`folder` must be new or empty. It gets all of the files, or none."""
    check_vacant(folder)
    if folder.exists():
        _fill(folder, files)  # in place, because a shell may be in it
        return
    with drafting(folder) as draft:
        try:
            draft.mkdir(parents=True)
            _fill(draft, files)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _fill(folder: Path, files: Mapping[str, bytes]) -> None:
    written = []
    try:
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("xb") as file:
                written.append(folder / path)
                file.write(content)
    except BaseException:  # half a folder would make the next attempt fail too
        for done in written:
            done.unlink()
        for inner in sorted(folder.rglob("*"), reverse=True):
            if inner.is_dir() and not any(inner.iterdir()):
                inner.rmdir()
        raise
