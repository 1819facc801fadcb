"""Candid types as a graph, in which a recursive type is a cycle."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

# A type's kind is its opcode on the wire.
NULL, BOOL, NAT, INT = -1, -2, -3, -4
NAT8, NAT16, NAT32, NAT64, INT8, INT16, INT32, INT64, FLOAT32, FLOAT64 = range(-5, -15, -1)
TEXT, RESERVED, EMPTY, OPT, VEC, RECORD, VARIANT, FUNC, SERVICE, PRINCIPAL = range(-15, -25, -1)
FUTURE = -25

KEYWORDS = {
    NULL: "null",
    BOOL: "bool",
    NAT: "nat",
    INT: "int",
    NAT8: "nat8",
    NAT16: "nat16",
    NAT32: "nat32",
    NAT64: "nat64",
    INT8: "int8",
    INT16: "int16",
    INT32: "int32",
    INT64: "int64",
    FLOAT32: "float32",
    FLOAT64: "float64",
    TEXT: "text",
    RESERVED: "reserved",
    EMPTY: "empty",
    OPT: "opt",
    VEC: "vec",
    RECORD: "record",
    VARIANT: "variant",
    FUNC: "func",
    SERVICE: "service",
    PRINCIPAL: "principal",
    FUTURE: "an unknown type",
}
STRUCT_CODES = dict(zip(range(NAT8, TEXT, -1), "BHIQbhiqfd", strict=True))
MODES = {1: "query", 2: "oneway", 3: "composite_query"}
# What a record may leave out.
NULLABLE = (NULL, OPT, RESERVED)


class Arm(NamedTuple):
    """The Python side of a variant's case."""

    form: str
    """A "constant", a "bare" class with no fields, a "boxed" `Case`, or the payload "itself"."""
    python: Any
    """The constant or the class."""

    def wrap(self, payload: Any) -> Any:
        form, python = self
        if form == "constant":
            return python
        if form == "itself":
            return payload
        return python(payload) if form == "boxed" else python()


class Type:
    """A node of the graph. One that was read from the wire has no Python side."""

    inner: "Type"

    def __init__(self, kind: int, cls: Any = None, name: str | None = None) -> None:
        self.kind = kind
        self.fields: dict[int, Type] = {}
        """Of a record or a variant, by rising id."""
        self.methods: dict[str, Type] = {}
        self.args: list[Type] = []
        self.results: list[Type] = []
        self.modes: frozenset[int] = frozenset()

        self.name = name
        self.cls = cls
        """The class of its values in Python, where the kind leaves a choice."""
        self.labels: dict[int, str] = {}
        self.attributes: dict[int, Any] = {}
        """What Python calls each field of a record, in the order of declaration."""
        self.omissible: set[int] = set()
        """The `NotRequired` fields of a `TypedDict`."""
        self.arms: dict[int, Arm] = {}

    def __repr__(self) -> str:
        return KEYWORDS[self.kind]

    @cached_property
    def cases(self) -> list["Type"]:
        """The payloads of a variant, by the index that a value gives."""
        return list(self.fields.values())

    def label(self, field: int) -> str:
        return self.labels.get(field, str(field))

    def children(self) -> list["Type"]:
        if self.kind in (OPT, VEC):
            return [self.inner]
        return [*self.fields.values(), *self.args, *self.results, *self.methods.values()]


PRIMITIVES = {KEYWORDS[kind]: Type(kind) for kind in (*range(NULL, OPT, -1), PRINCIPAL)}


def is_primitive(node: Type) -> bool:
    return node.kind > OPT or node.kind == PRINCIPAL


def reachable(roots: Iterable[Type]) -> Iterator[Type]:
    """Every type under the roots, once, parents first."""
    seen = set()
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            pending += node.children()[::-1]


def is_mutable(root: Type) -> bool:
    """Whether a value of the type can have a part that changes in place."""
    return any(
        node.cls in (list, set, dict, bytearray)
        or (hasattr(node.cls, "__dataclass_params__") and not node.cls.__dataclass_params__.frozen)
        for node in reachable([root])
    )


def field_id(label: str) -> int:
    """The hash by which the wire knows a name."""
    hashed = 0
    for byte in label.encode():
        hashed = (hashed * 223 + byte) & 0xFFFFFFFF
    return hashed
