"""A canister's Candid interface: its methods, and the types that their values are converted by."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path

from cannery.errors import CandidError, ProjectError, UsageError, suggest
from cannery_emulator import _native
from cannery_emulator._native import Signature
from cannery_emulator.values import describe, is_text

NO_ARGUMENTS = b"DIDL\x00\x00"
SERVICE_SECTION = "candid:service"
INIT_SECTION = "candid:args"

CandidSource = str | PathLike[str]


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
        raise CandidError(f"{subject}: {error}") from None


def load(source: CandidSource) -> Interface:
    """From the path of a `.did` file, or from Candid text."""
    if not isinstance(source, PathLike) and (not is_text(source) or "\0" in source):
        raise UsageError(f"`candid` is a .did file's path or its text, not {describe(source)}.")
    if isinstance(source, str) and ("{" in source or ":" in source) and not source.endswith(".did"):
        with about("The Candid interface"):
            return _parse(source, None)

    from cannery.project.files import read_text, shown

    path = Path(source)
    try:
        text = read_text(path)
    except ProjectError as error:
        raise UsageError(str(error)) from None
    with about(shown(path)):
        if any(line.lstrip().startswith("import ") for line in text.splitlines()):
            return Interface(_native.Interface.with_imports(path))
        return _parse(text, None)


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
    return Interface(_native.Interface(service, init))


def _no_init() -> Signature:
    signature = _parse("service : () -> {}", None).init
    assert signature
    return signature
