"""Reading the files of a project, however an editor saved them."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from cannery.errors import ProjectError

_reads: ContextVar[set[Path] | None] = ContextVar("reads", default=None)


def shown(path: Path) -> str:
    """A path as a message gives it: from the working folder, if it is inside that."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def read_bytes(path: Path) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ProjectError(f"Cannot read {shown(path)}: {error.strerror}.") from error
    except ValueError as error:  # a NUL or a lone surrogate, which `repr` spells out
        raise ProjectError(f"Cannot read {shown(path)!r}: no file can have that name.") from error
    if (reads := _reads.get()) is not None:
        reads.add(Path(os.path.abspath(path)))  # noqa: PTH100  (a link keeps its own name)
    return content


@contextmanager
def noting_reads() -> Iterator[set[Path]]:
    """The files that are read meanwhile."""
    token = _reads.set(reads := set[Path]())
    try:
        yield reads
    finally:
        _reads.reset(token)


def read_text(path: Path) -> str:
    """UTF-8 or marked UTF-16 text, without its byte-order mark and with Unix line ends."""
    data = read_bytes(path)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ProjectError(f"{shown(path)}:{line}: This is not UTF-8. Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")
