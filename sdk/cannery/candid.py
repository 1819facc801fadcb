"""A canister's Candid interface: its methods, and the types that their values are converted by."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from os import PathLike
from pathlib import Path

from cannery.errors import CandidError, ProjectError, UsageError, suggest
from cannery.files import lookalike, read_text, shown
from cannery_emulator import _native
from cannery_emulator._native import Signature
from cannery_emulator.values import describe, is_text

NO_ARGUMENTS = b"DIDL\x00\x00"
SERVICE_SECTION = "candid:service"
INIT_SECTION = "candid:args"

CandidSource = str | PathLike[str]

# Comments and other strings are matched too, so that nothing inside them is taken for an import.
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_IMPORT = re.compile(
    rf'{_COMMENT}|"(?:[^"\\]|\\.)*"?|(\bimport\b(?:\s|service|{_COMMENT})*+)"([^"]+)"', re.DOTALL
)


class Interface:
    def __init__(self, parsed: _native.Interface) -> None:
        self._parsed = parsed
        self.methods: Mapping[str, Signature] = dict(parsed.methods())
        self.init = parsed.init()
        """`None` where the interface does not say what the init arguments are."""

    def method(self, name: str) -> Signature:
        if not isinstance(name, str):
            raise UsageError(f"A method's name is text, not {describe(name)}.")
        if name not in self.methods:
            advice = suggest(name, self.methods)
            raise UnknownMethod(f"The canister has no method {name!r}. {advice}")
        return self.methods[name]

    def breaks(self, older: "Interface") -> dict[str, str]:
        """The methods that a client of `older` could no longer call, each with the reason."""
        return dict(self._parsed.breaks(older._parsed))

    def encode_init(self, values: tuple[object, ...]) -> bytes:
        if self.init is None and not values:
            return NO_ARGUMENTS
        with about("The init arguments"):
            return (self.init or _no_init()).encode(values)


class UnknownMethod(UsageError, AttributeError):
    """An `AttributeError` too, so that `hasattr` works on a handle."""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Says what a Candid error is about."""
    try:
        yield
    except CandidError as error:
        raise CandidError(f"{subject}: {explain(error)}") from None


def explain(error: CandidError) -> str:
    """The parser quotes a character that it does not know, which is no help if none can see it."""
    _, is_unknown, token = str(error).rpartition("Unknown token ")
    cause = lookalike(token) if is_unknown and len(token) == 1 else ""
    return f"{error}.{cause}" if cause else str(error)


def load(source: CandidSource) -> Interface:
    """From the path of a `.did` file, or from Candid text."""
    if not isinstance(source, PathLike) and (not is_text(source) or "\0" in source):
        raise UsageError(f"`candid` is a .did file's path or its text, not {describe(source)}.")
    if isinstance(source, str) and ("{" in source or ":" in source) and not source.endswith(".did"):
        with about("The Candid interface"):
            return _parse(source, None)

    path = Path(source)
    try:
        if _imports(text := read_text(path)):
            return _load_with_imports(path)
    except ProjectError as error:
        raise UsageError(str(error)) from None
    with about(shown(path)):
        return _parse(text, None)


def standalone(path: Path) -> str:
    """A `.did` file's text, with what it imports written in, so that it can go elsewhere."""
    text = read_text(path)
    return _load_with_imports(path)._parsed.text if _imports(text) else text


def _imports(text: str) -> list[str]:
    return [name for _, name in _IMPORT.findall(text) if name]


def _load_with_imports(main: Path) -> Interface:
    """The parser opens files itself, and takes only plain UTF-8, so it is given clean copies."""
    from tempfile import TemporaryDirectory

    files, numbers = [main], {os.path.realpath(main): 0}

    def redirect(folder: Path, found: re.Match[str]) -> str:
        if not found[2]:
            return found[0]
        file = folder / found[2]
        if (number := numbers.setdefault(os.path.realpath(file), len(files))) == len(files):
            files.append(file)
        return f'{found[1]}"{number}.did"'

    with TemporaryDirectory() as copies:
        for number, file in enumerate(files):  # which grows meanwhile
            text = read_text(file)
            with about(shown(file)):
                _check_syntax(text)
            text = _IMPORT.sub(partial(redirect, file.parent), text)
            Path(copies, f"{number}.did").write_bytes(text.encode())
        with about(shown(main)):
            try:
                return Interface(_native.Interface.with_imports(Path(copies, "0.did")))
            except CandidError as error:
                names = {f'"{number}.did"': f'"{shown(it)}"' for number, it in enumerate(files)}
                message = re.sub(r'"\d+\.did"', lambda it: names.get(it[0], it[0]), str(error))
                raise CandidError(message) from None


def _check_syntax(text: str) -> None:
    """Of a file that may lack a service, or the types that others define."""
    try:
        _native.Interface(text)
    except CandidError as error:
        if str(error).startswith("line "):
            raise


def from_metadata(
    section: Callable[[str], bytes | None], *, with_init: bool = True
) -> Interface | None:
    """The interface that a module carries, given a way to read its sections."""
    if (service := section(SERVICE_SECTION)) is None:
        return None
    init = section(INIT_SECTION) if with_init else None
    with about(f"The module's {SERVICE_SECTION}"):
        return _parse(
            service.decode(errors="replace"), init.decode(errors="replace") if init else None
        )


@cache
def management() -> Interface:
    return Interface(_native.Interface.management())


@lru_cache(maxsize=128)
def _parse(service: str, init: str | None) -> Interface:
    try:
        return Interface(_native.Interface(service, init))
    except CandidError as error:
        if imported := _imports(service):
            advice = "Only a .did file can import, so put those definitions in its place"
            raise CandidError(f"{error}. It imports {imported[0]}. {advice}") from None
        raise


def _no_init() -> Signature:
    signature = _parse("service : () -> {}", None).init
    assert signature
    return signature
