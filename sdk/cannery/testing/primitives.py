"""Strategies for Candid's primitive types.

In each, the alternative that covers the whole type comes first. Hypothesis shrinks towards it, so
a failure that an edge value found can still end at the simplest value that shows it.
"""

from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st

from cannery_emulator.values import Principal

_WIDTHS = 7, 8, 15, 16, 31, 32, 53, 63, 64, 127, 128
_POWERS = [sign * (2**width + off) for width in _WIDTHS for off in (-1, 0) for sign in (1, -1)]
_TEXTS = ["", " ", "\0", "0", "-1", "é", "e\u0301", "\U0001f41f", "a\nb", "a" * 256, "é" * 1024]
# The same as Hypothesis's default, which takes seconds to work out in each new project.
_CHARACTERS = st.characters(exclude_categories=["Cs"])
# Subaccounts and hashes have 32 bytes.
_BLOBS = [b"", b"\0", b"\xff", bytes(31), bytes(32), b"\xff" * 32, bytes(33), b"\xff" * 1024]


def bounds(name: str) -> tuple[int | None, int | None] | None:
    """The least and the greatest of an integer type, or `None` for any other type."""
    kind, width = name[:3], name[3:]
    if kind not in ("nat", "int"):
        return None
    if not width:
        return 0 if kind == "nat" else None, None
    count = 2 ** int(width)
    return (0, count - 1) if kind == "nat" else (-count // 2, count // 2 - 1)


def is_within(number: int, least: int | None, most: int | None) -> bool:
    return (least is None or least <= number) and (most is None or number <= most)


def primitive(name: str, principals: Sequence[Principal]) -> st.SearchStrategy[Any]:
    """`name` may also be `"blob"`."""
    if limits := bounds(name):
        return _integers(*limits)
    match name:
        case "null" | "reserved":
            return st.none()
        case "bool":
            return st.booleans()
        case "float32":
            return st.floats(width=32)
        case "float64":
            return st.floats()
        case "text":
            return st.text(_CHARACTERS) | st.text("abc", max_size=2) | st.sampled_from(_TEXTS)
        case "blob":
            return st.binary() | st.binary(min_size=32, max_size=32) | st.sampled_from(_BLOBS)
        case "principal" | "service":
            return _principals(principals)
        case "func":
            return st.tuples(_principals(principals), st.text("abc_", min_size=1, max_size=8))
    raise AssertionError(f"{name} has no values")


def _integers(least: int | None, most: int | None) -> st.SearchStrategy[int]:
    ends = [0, 1, -1]
    if least is not None and most is not None:
        ends += [most, most - 1, least, least + 1]
    edges = (
        st.sampled_from([it for it in dict.fromkeys(group) if is_within(it, least, most)])
        for group in (ends, _POWERS)
    )
    return st.one_of(st.integers(least, most), st.integers(0, 100), *edges)


def _principals(known: Sequence[Principal]) -> st.SearchStrategy[Principal]:
    """A stranger owns nothing, so most are known ones. Those also read best in a failure."""
    edges = [Principal.anonymous(), Principal.from_bytes(b""), Principal.from_bytes(b"\xff" * 29)]
    familiar = st.sampled_from(list(dict.fromkeys(known)))
    odd = st.sampled_from(edges) | st.binary(max_size=29).map(Principal.from_bytes)
    return st.sampled_from([familiar] * 3 + [odd]).flatmap(lambda it: it)
