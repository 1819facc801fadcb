"""What canisters say, made fit to show. The results are plain text, which a page must escape."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

from cannery_emulator.errors import CandidError

if TYPE_CHECKING:
    from cannery_emulator._native import Interface, Signature

Methods: TypeAlias = "Interface | Mapping[str, Signature] | None"

LIMIT = 2_000
"""How many characters are shown of one value, unless the caller says otherwise."""

# What a terminal would obey and not show: control characters other than tab and newline, and
# the marks that break or reorder lines. Half of a surrogate pair cannot be written at all.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_QUOTED = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_QUOTED_OR_LAYOUT = re.compile(rf"({_QUOTED})|(?<=\()\n *|,?\n *(?=\))|(;\s*(?=\}})|\n *)")
_TYPE = r" : (?:(?:nat|int|float)\d*|null|reserved)\b"
_QUOTED_OR_TYPE = re.compile(rf"({_QUOTED})|(?<=opt )\(([^\s()\"]+){_TYPE}\)|{_TYPE}")
_LITERAL = re.compile(rf"(blob )?({_QUOTED})")
_ADVICE = re.compile(r"\n[^\n]*See documentation: \S+$")


def printable(text: str) -> str:
    """All of `text`, with its control characters spelt out. Tabs and newlines stay."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def text(data: bytes | str, limit: int = LIMIT) -> str:
    """A log record or a reject's message. Bytes that are not UTF-8 become `\\xff` and so on."""
    decoded = data if isinstance(data, str) else data.decode(errors="backslashreplace")
    return printable(_cut(decoded, limit))


def line(data: bytes | str, limit: int = LIMIT) -> str:
    """As `text`, for a name or a cell, which must not start a line of its own."""
    return text(data, limit).replace("\n", r"\n").replace("\t", r"\t")


def arguments(interface: Methods, method: str, data: bytes, limit: int = LIMIT) -> str:
    """Candid text on one line. Bytes that do not fit the interface are read without it, and what
    is not Candid is hex."""
    return _candid(interface, method, data, limit, "format_arguments")


def results(interface: Methods, method: str, data: bytes, limit: int = LIMIT) -> str:
    """As `arguments`, for a reply."""
    return _candid(interface, method, data, limit, "format")


def without_advice(message: str) -> str:
    """A reject's message, less the pointer to documentation that the replica ends it with."""
    return _ADVICE.sub("", message)


def one_line(candid: str) -> str:
    """Candid text without its layout."""
    return _QUOTED_OR_LAYOUT.sub(lambda found: found[1] or (" " if found[2] else ""), candid)


def _candid(interface: Methods, method: str, data: bytes, limit: int, formatter: str) -> str:
    from cannery_emulator import _native

    methods = dict(interface.methods()) if isinstance(interface, _native.Interface) else interface
    if methods and method in methods:
        with suppress(CandidError):
            typed = _brief(getattr(methods[method], formatter)(data), limit)
            # The interface says what the types are.
            return line(_QUOTED_OR_TYPE.sub(lambda it: it[1] or it[2] or "", typed), limit)
    with suppress(CandidError):
        return line(_brief(_native.format_untyped(data), limit), limit)
    shown = data[: limit // 2]
    more = _mark(len(data) - len(shown), "byte")
    return f"(0x{shown.hex()}{more})" if data else "()"


def _brief(candid: str, limit: int) -> str:
    """Where it is too long, texts and blobs are cut first, so that what follows them shows."""

    def shorten(found: re.Match[str]) -> str:
        content, room = found[2][1:-1], limit // 4
        if len(content) <= room + 30:
            return found[0]
        # A whole number of a blob's escapes, and no half of an escaped quote.
        kept = content[: room - room % 3].rstrip("\\")
        rest = content[len(kept) :]
        if found[1]:
            return f'blob "{kept}"' + _mark(len(rest) - 2 * rest.count("\\"), "byte")
        return f'"{kept}"' + _mark(len(rest), "character")

    flat = one_line(candid)
    return flat if len(flat) <= limit else _LITERAL.sub(shorten, flat)


def _cut(whole: str, limit: int) -> str:
    return whole[:limit] + _mark(len(whole) - limit, "character")


def _mark(count: int, unit: str) -> str:
    return f"…[{count:,} more {unit}{'s' * (count != 1)}]" if count > 0 else ""
