"""A canister with every stable structure and every kind of key. Change it only by adding."""

from dataclasses import dataclass, is_dataclass
from enum import Enum
from typing import Literal, NamedTuple, TypedDict

from cannery.cdk import (
    Case,
    Err,
    Ok,
    Principal,
    Some,
    StableCell,
    StableDict,
    StableList,
    StableSet,
    canister,
    float32,
    int8,
    int16,
    int32,
    int64,
    nat,
    nat8,
    nat16,
    nat32,
    nat64,
    query,
    update,
)


class Colour(Enum):
    RED = 1
    BLUE = 2


class Point(NamedTuple):
    y: int
    x: int


@dataclass(frozen=True)
class Account:
    owner: Principal
    number: nat32


@dataclass(frozen=True)
class Named(Case[str]):
    pass


@dataclass
class User:
    name: str
    age: nat
    email: str | None = None


class Figures(TypedDict):
    narrow: float32
    wide: float


@dataclass
class Mixture:
    figures: Figures
    tags: set[str]
    counts: dict[str, nat]
    outcomes: list[Ok[nat] | Err[str]]
    inner: "Mixture | None"


ANN, NOBODY = Principal("ryjl3-tyaaa-aaaaa-aaaba-cai"), Principal("aaaaa-aa")

# Each set of keys, with what `fill` puts in it.
KEYS = [
    (StableSet[None]("null"), [None]),
    (StableSet[bool]("bool"), [True, False]),
    (StableSet[nat8]("nat8"), [255, 0]),
    (StableSet[nat16]("nat16"), [2**16 - 1, 256, 1]),
    (StableSet[nat32]("nat32"), [2**32 - 1, 256, 1]),
    (StableSet[nat64]("nat64"), [2**64 - 1, 256, 1]),
    (StableSet[int8]("int8"), [127, 0, -128]),
    (StableSet[int16]("int16"), [2**15 - 1, -1, -(2**15)]),
    (StableSet[int32]("int32"), [2**31 - 1, -1, -(2**31)]),
    (StableSet[int64]("int64"), [2**63 - 1, -1, -(2**63)]),
    (StableSet[nat]("nat"), [2**1100, 256, 255, 0]),
    (StableSet[int]("int"), [2**1100, 1, 0, -1, -257, -(2**1100)]),
    (StableSet[str]("text"), ["é🥫", "k" * 5000, "a\0b", "a", ""]),
    (StableSet[bytes]("blob"), [b"\xff", b"\0\1", b"\0", b""]),
    (StableSet[Principal]("principal"), [ANN, NOBODY]),
    (StableSet[str | None]("opt"), ["a", None]),
    (StableSet[Some[int | None] | None]("opt opt"), [Some(1), Some(None), None]),
    (StableSet[tuple[int, ...]]("vec"), [(2,), (1, 2), (1,), ()]),
    (StableSet[tuple[nat64, str]]("tuple"), [(2, "a"), (1, "b")]),
    (StableSet[Point]("named tuple"), [Point(2, 1), Point(1, 2)]),
    (StableSet[Account]("dataclass"), [Account(ANN, 1), Account(NOBODY, 2)]),
    (StableSet[Colour]("enum"), [Colour.RED, Colour.BLUE]),
    (StableSet[Literal["on", "off"]]("literal"), ["on", "off"]),
    (StableSet[Named | Account]("union"), [Named("a"), Account(ANN, 3)]),
    (StableSet[int | str]("plain union"), ["a", 1]),
]
squares = StableDict[nat64, nat64]("squares")
users = StableDict[str, User]("users")
blobs = StableDict[str, bytes]("blobs")
queue = StableList[str]("queue")
cleared = StableList[str]("cleared")
fee = StableCell[nat64]("fee", 10)
untouched = StableCell[str]("untouched", "the default")
mixture = StableCell[Mixture | None]("mixture", None)
OTHERS = [squares, users, blobs, queue, cleared, fee, untouched, mixture]


@canister
class Keeper:
    motto: str = ""
    stock: dict[str, nat]
    visits: list[nat8]
    members: set[Principal]

    @update
    def fill(self) -> None:
        """Leaves branches, blobs of several pieces, free blocks and discarded nodes."""
        for keys, content in KEYS:
            keys.update(content)
        squares.update((n, n * n) for n in range(900))
        for n in range(0, 900, 3):
            del squares[n]
        users["ann"] = User("Ann", 30)
        blobs.update(empty=b"", gone=bytes(9000), large=bytes(range(256)) * 40)
        del blobs["gone"]
        queue.extend(["b", "c"])
        queue.insert(0, "a")
        fee.value = 11
        inner = Mixture({"narrow": 0.0, "wide": -0.1}, set(), {}, [], None)
        outcomes = [Ok(1), Err("no")]
        mixture.value = Mixture({"narrow": 1.5, "wide": 1e300}, {"t"}, {"c": 2}, outcomes, inner)
        self.motto, self.stock, self.visits, self.members = "Keep", {"tin": 3}, [1, 2], {ANN}
        cleared.extend(["x" * 200] * 100)

    @update
    def finish(self) -> None:
        users["bob"] = User("Bob", 40, "bob@example.com")
        cleared.clear()

    @update
    def grow(self, start: nat64, stop: nat64) -> None:
        squares.update((n, n * n) for n in range(start, stop))
        blobs["new"] = b"n" * 20_000

    @query
    def contents(self) -> str:
        """As a Python literal."""
        structures = [keys for keys, _ in KEYS] + OTHERS + [self.stock, self.visits, self.members]
        return repr({it.name: read(it) for it in structures} | {"motto": self.motto})


def read(structure: object) -> object:
    """Iterating decodes the keys, and looking each up encodes it again."""
    if isinstance(structure, StableCell):
        return plain(structure.value)
    items = list(structure)
    assert len(items) == len(structure)
    if isinstance(structure, StableDict):
        return [(key, plain(structure[key])) for key in items]
    assert all(it in structure for it in items)
    return plain(items)


def plain(value: object) -> object:
    if isinstance(value, Principal):
        return str(value)
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, Some | Case):
        return type(value).__name__, plain(value.value)
    if is_dataclass(value):
        return type(value).__name__, *map(plain, vars(value).values())
    if isinstance(value, list | tuple):
        return [*map(plain, value)] if isinstance(value, list) else (*map(plain, value),)
    return value
