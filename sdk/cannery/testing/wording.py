"""Principals, Candid values and rejects, as a report words them."""

import re
from collections.abc import Callable
from functools import lru_cache, reduce

from cannery.errors import CandidError
from cannery.testing.sandbox import DEPLOYER, USERS
from cannery_emulator import _native, legible
from cannery_emulator._native import Signature
from cannery_emulator.values import Principal

_NAMES = {DEPLOYER: "default", Principal.anonymous(): "anonymous"}
_NAMES |= {principal: name for name, principal in USERS.items()}

_MAX_LINE = 200

_TEXT = r'"(?:[^"\\]|\\.)*"'
_TEXT_OR_LABEL = re.compile(rf"{_TEXT}|(?<=variant \{{ )[\d_]+|[\d_]+(?= =)")
_TEXT_OR_PRINCIPAL = re.compile(rf'{_TEXT}|principal "([\w-]+)"')


def who(principal: Principal) -> str:
    return _NAMES.get(principal) or str(principal)


def clipped(line: str) -> str:
    return line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}..."


def with_names(candid: str, name: Callable[[Principal], str] = who) -> str:
    """Candid text, in which each principal that has a name goes by it."""

    def rename(found: re.Match[str]) -> str:
        known = found[1] and name(Principal(found[1]))
        return known if known and known != found[1] else found[0]

    return _TEXT_OR_PRINCIPAL.sub(rename, candid)


def candid_text(message: bytes, signature: Signature | None) -> str:
    """Arguments or a reply, on one line. What is not Candid is hex."""
    try:
        text = legible.one_line(_native.format_untyped(message))
    except CandidError:
        return f"(0x{message.hex()})"
    labels = _labels(signature) if signature else {}
    return _TEXT_OR_LABEL.sub(lambda found: labels.get(found[0], found[0]), text)


@lru_cache(maxsize=128)
def _labels(signature: Signature) -> dict[str, str]:
    """A message carries only the hashes of its field names. These are the names."""
    from cannery.testing.shapes import Shapes

    return {
        f"{_hash(it):_}": it if it.isascii() and it.isidentifier() else _quoted(it)
        for it in Shapes.of(signature).labels()
    }


def _quoted(label: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", label) + '"'


def _hash(label: str) -> int:
    return reduce(lambda total, byte: (total * 223 + byte) % 2**32, label.encode(), 0)
