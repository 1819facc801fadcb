"""Writing a new folder, and never over anyone's work."""

import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from cannery.errors import UsageError
from cannery.project.files import shown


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
    draft = folder.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        draft.mkdir(parents=True)
        _fill(draft, files)
        draft.rename(folder)
    except OSError as error:
        error.filename, error.filename2 = shown(folder), None  # The draft means nothing to anyone.
        raise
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
