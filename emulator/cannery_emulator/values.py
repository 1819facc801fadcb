"""The IC's values that Python has no type for, and what the core needs to convert the rest."""

import re
import reprlib
from base64 import b32decode, b32encode
from binascii import crc32
from collections.abc import Mapping
from enum import IntEnum
from functools import total_ordering
from typing import Any, Generic, Self, TypeVar

from cannery_emulator.errors import UsageError

T_co = TypeVar("T_co", covariant=True)

_MAX_PRINCIPAL_BYTES = 29
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_USER_NAMES = 1_000

USER_NAMES: "dict[Principal, str]" = {}
"""What `Principal.named` has been given, so that a trace can say who called."""


@total_ordering
class Principal:
    """The id of a user, a canister or a subnet, such as `Principal("aaaaa-aa")`."""

    __module__ = "cannery"
    __slots__ = ("_bytes",)
    _bytes: bytes

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise UsageError(f"A principal is made from its text, not from {describe(text)}.")
        letters = text.replace("-", "").upper()
        try:
            self._bytes = b32decode(letters + "=" * (-len(letters) % 8))[4:]
        except ValueError:
            self._bytes = b""
        if len(self._bytes) > _MAX_PRINCIPAL_BYTES or str(self) != text.lower():
            raise UsageError(f"{text!r} is not a principal. One looks like 'aaaaa-aa'.")

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise UsageError(f"`from_bytes` takes a principal's bytes, not {describe(data)}.")
        if len(data) > _MAX_PRINCIPAL_BYTES:
            raise UsageError(f"A principal has at most 29 bytes, not {len(data)}.")
        principal = cls.__new__(cls)
        principal._bytes = bytes(data)
        return principal

    @classmethod
    def anonymous(cls) -> Self:
        return cls.from_bytes(b"\x04")

    @classmethod
    def named(cls, name: str) -> Self:
        """The same user for the same name. It has no key, so it calls in process only."""
        from hashlib import sha224

        if not is_text(name):
            raise UsageError(f"A user's name is text, not {describe(name)}.")
        principal = cls.from_bytes(sha224(f"cannery:{name}".encode()).digest() + b"\x02")
        if len(USER_NAMES) < _MAX_USER_NAMES:
            USER_NAMES[principal] = name
        return principal

    def __principal__(self) -> "Principal":
        """Whatever has this method, as handles and identities do, can stand for a principal."""
        return self

    def __bytes__(self) -> bytes:
        return self._bytes

    def __str__(self) -> str:
        checked = crc32(self._bytes).to_bytes(4, "big") + self._bytes
        letters = b32encode(checked).decode().rstrip("=").lower()
        return "-".join(letters[start : start + 5] for start in range(0, len(letters), 5))

    def __repr__(self) -> str:
        return f"Principal({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Principal) and self._bytes == other._bytes

    def __lt__(self, other: object) -> bool:
        if not isinstance(other, Principal):
            return NotImplemented
        return (len(self._bytes), self._bytes) < (len(other._bytes), other._bytes)

    def __hash__(self) -> int:
        return hash(self._bytes)


class Some(Generic[T_co]):
    """A present `opt` whose content may itself be `None`: `Some(None)` is `opt null`."""

    __module__ = "cannery"
    __slots__ = ("value",)
    __match_args__ = ("value",)

    def __init__(self, value: T_co) -> None:
        self.value = value

    def __repr__(self) -> str:
        return f"Some({self.value!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Some) and bool(self.value == other.value)

    def __hash__(self) -> int:
        return hash((Some, self.value))


class RejectCode(IntEnum):
    __module__ = "cannery"

    SYS_FATAL = 1
    SYS_TRANSIENT = 2
    DESTINATION_INVALID = 3
    CANISTER_REJECT = 4
    CANISTER_ERROR = 5
    SYS_UNKNOWN = 6


def fields_of(value: Any) -> dict[Any, Any] | None:
    """The fields of something that stands for a record, by name or by position."""
    kind = type(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | list):
        return dict(zip(getattr(kind, "_fields", range(len(value))), value, strict=True))
    if hasattr(kind, "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(kind, "model_fields"):
        named = kind.model_fields.items()
        return {field.alias or name: getattr(value, name) for name, field in named}
    return None


def is_text(value: object) -> bool:
    """Whether it is a `str` that UTF-8 can hold, which one with a lone surrogate is not."""
    return isinstance(value, str) and (value.isascii() or not _SURROGATE.search(value))


def is_whole(value: object, least: int, most: int) -> bool:
    """Whether it is an `int` in that range. `True` is one too, but passing it is surely a slip."""
    return isinstance(value, int) and not isinstance(value, bool) and least <= value <= most


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to write out a very long number.
        if x.bit_length() > 1000:
            return f"a number of {x.bit_length()} bits"
        return super().repr_int(x, level)


def describe(value: object) -> str:
    """A value as an error shows it: short, whatever its size."""
    brief = _Brief()
    brief.maxother = brief.maxstring = 80
    return brief.repr(value)
