"""A user's files: read however an editor saved them, and written whole or not at all."""

import codecs
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from cannery.errors import ProjectError, UsageError
from cannery_emulator.values import describe

_reads: ContextVar[set[Path] | None] = ContextVar("reads", default=None)

# What web pages and word processors put in pasted text, and editors hardly show.
_LOOKALIKES = {
    r"[\xa0\u202f]": "a no-break space: type a plain one",
    r"[\u2018-\u201f]": "a curly quote: type a straight one",
    r"[\u200b\u2060\ufeff]": "an invisible character: type it again",
}


def check_path(value: Any, what: str) -> None:
    """Empty text is none, although the system would take it for the working folder."""
    with suppress(TypeError, UnicodeError):
        if (name := os.fsencode(value)) and b"\0" not in name and not isinstance(value, bytes):
            return
    raise UsageError(f"{what} is a path, not {describe(value)}.")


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


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8 or marked UTF-16 text, without its byte-order mark and with Unix line ends."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_utf16 else "utf-8", errors)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    try:
        text = decode(read_bytes(path))
        if "\0" not in text:  # UTF-16 with no mark can pass for UTF-8, but for these
            return text
        line = text.count("\n", 0, text.index("\0")) + 1
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
    raise ProjectError(f"{shown(path)}:{line}: This is not UTF-8. Save it as UTF-8.")


def read_stdin() -> str:
    """As a file, since that is what is piped in."""
    return decode(sys.stdin.buffer.read()) if sys.stdin else ""


def lookalike(text: str, subject: str = "It") -> str:
    """A sentence to append, if `text` has a character that is not what it seems."""
    found = (advice for pattern, advice in _LOOKALIKES.items() if re.search(pattern, text))
    return next((f" {subject} has {advice}." for advice in found), "")


def write_atomically(path: Path, data: bytes | Iterable[bytes], *, sync: bool = False) -> None:
    """Readers see the old content or the new, never a part. With `sync`, so does a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafting(path) as draft:
        try:
            with draft.open("wb") as file:
                file.writelines([data] if isinstance(data, bytes) else data)
            if sync:
                _sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    if sync:
        _sync(path.parent)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A free name beside `path`. It means nothing to the user, so an error names `path`."""
    try:
        yield path.with_name(f".{os.urandom(16).hex()}.draft")
    except OSError as error:
        error.filename, error.filename2 = shown(path), None
        raise


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
