"""What each Python hint is in Candid, and what is said when it is nothing."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from enum import Enum, IntEnum
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    TypedDict,
    TypeVar,
)

import pytest

from cannery import CandidError, Principal, Some
from cannery.cdk._candid import (
    Case,
    DeclaredMethod,
    Err,
    Func,
    HintError,
    Method,
    Methods,
    Ok,
    Signature,
    hint_of,
    nat,
    nat8,
    nat64,
    service_text,
)
from cannery_emulator._native import Interface

T = TypeVar("T")
NOBODY = Principal("aaaaa-aa")
Tokens = NewType("Tokens", nat)


class Colour(Enum):
    red = 1
    green = 2


class Level(IntEnum):
    low = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Transfer:
    from_: Principal
    amount: Tokens
    fee: ClassVar[int] = 3


class Profile(TypedDict):
    name: str
    age: "NotRequired[nat8]"


class Point(NamedTuple):
    y: int
    x: int


@dataclass
class Page(Generic[T]):
    items: list[T]
    rest: "Page[T] | None" = None


@dataclass
class Names(Page[str]):
    pass


@dataclass
class TooOld:
    pass


class Array(Case[list["Value"]]):
    pass


Value = Array | nat | str
Forest = list["Forest"]


class Counter:
    def __init__(self, principal):
        self.principal = principal

    def __principal__(self):
        return self.principal

    def __eq__(self, other):
        return self.principal == other.principal

    __hash__ = None

    @classmethod
    def __candid_methods__(cls):
        return {"next": Method([], [cls], "query")}


PAGE = "type Page = record { items : vec %s; rest : opt Page };"
HINTS = [
    (Annotated[nat64, "a note"] | None, 5, "opt nat64", ""),
    (Annotated[int, []], 5, "int", ""),
    (Some[int | None] | None, Some(None), "opt opt int", ""),
    (tuple[str, ...], ("a",), "vec text", ""),
    (tuple[()], (), "record {}", ""),
    (Sequence[bool], [True], "vec bool", ""),
    (set[Point], {Point(1, 2)}, "vec Point", "type Point = record { y : int; x : int };"),
    (Mapping[str, bytearray], {"a": bytearray(b"x")}, "vec record { text; blob }", ""),
    (Colour, Colour.green, "Colour", "type Colour = variant { red; green };"),
    (Level, Level.low, "Level", "type Level = variant { low };"),
    (Literal["a b", "query"] | None, "query", 'opt variant { "a b"; "query" }', ""),
    (Ok[nat] | Err[str], Err("no"), "variant { Ok : nat; Err : text }", ""),
    (bool | int | bytes, True, "variant { Bool : bool; Int : int; Blob : blob }", ""),
    (
        TooOld | Transfer,
        Transfer(from_=NOBODY, amount=1),
        "variant { TooOld; Transfer : Transfer }",
        "type Transfer = record { from : principal; amount : nat };",
    ),
    (TooOld | Literal["new"], TooOld(), "variant { TooOld; new }", ""),
    (Profile, {"name": "a"}, "Profile", "type Profile = record { name : text; age : opt nat8 };"),
    (Page[nat], Page([1], Page([2])), "Page", PAGE % "nat"),
    (
        Names,
        Names(["a"]),
        "Names",
        "type Names = record { items : vec text; rest : opt Page };\n" + PAGE % "text",
    ),
    (
        Value,
        Array([1, "a", Array([])]),
        "Value",
        "type Value = variant { Array : vec Value; Nat : nat; Text : text };",
    ),
    (Forest, [[], [[]]], "Forest", "type Forest = vec Forest;"),
    (
        Annotated[Func, Method([str], [nat], "query")],
        Func(NOBODY, "get"),
        "func (text) -> (nat) query",
        "",
    ),
    (Annotated[Principal, Methods({"go": Method()})], NOBODY, "service { go : () -> () }", ""),
    (
        Counter,
        Counter(NOBODY),
        "Counter",
        "type Counter = service { next : () -> (Counter) query };",
    ),
]


def check(hint, value, did, definitions, namespace):
    text = service_text({"m": DeclaredMethod([hint], [hint], "update", namespace)})
    assert text == f"{definitions}\nservice : {{\n  m : ({did}) -> ({did});\n}}\n".lstrip()
    [(_, crate)] = Interface(text).methods()
    signature = Signature([hint], namespace)
    assert signature.decode(crate.parse(crate.format(signature.encode([value])))) == [value]


@pytest.mark.parametrize(("hint", "value", "did", "definitions"), HINTS, ids=[h[2] for h in HINTS])
def test_a_hint_has_its_type_and_its_values_pass_through_the_crate(hint, value, did, definitions):
    check(hint, value, did, definitions, globals())


@pytest.mark.skipif(sys.version_info < (3, 12), reason="The type statement came with Python 3.12")
def test_type_statements_may_be_generic_and_recursive():
    names = {}
    exec("type Chain[T] = tuple[T, Chain[T]] | None", names)
    definition = "type Chain = opt record { text; Chain };"
    check(names["Chain"][str], ("a", ("b", None)), "Chain", definition, names)


def test_a_service_has_init_arguments_modes_and_distinct_names():
    methods = {"type": Method([Page[int]], [Page[str]], "composite_query")}
    assert service_text(methods, Method([nat8])) == (
        "type Page = record { items : vec int; rest : opt Page };\n"
        "type Page_2 = record { items : vec text; rest : opt Page_2 };\n"
        'service : (nat8) -> {\n  "type" : (Page) -> (Page_2) composite_query;\n}\n'
    )


def test_an_argument_goes_through_its_class_and_keeps_fields_that_init_does_not_take():
    @dataclass
    class Bid:
        amount: int
        seen: int = field(init=False, default=0)

        def __post_init__(self):
            if self.amount < 0:
                raise ValueError("negative")

    signature, bid = Signature([Bid]), Bid(1)
    bid.seen = 4
    assert signature.decode(signature.encode([bid])) == [bid]
    bid.amount = -1
    with pytest.raises(ValueError, match="negative"):
        signature.decode(signature.encode([bid]))


@dataclass
class Holder:
    things: list[complex]


@dataclass
class Lost:
    what: "Nowhere"  # noqa: F821


@dataclass
class Seeded:
    seed: InitVar[int]


@pytest.mark.parametrize(
    ("hint", "said"),
    [
        (Any, "Any has no Candid type"),
        (list, r"list must say what it holds, as list\[int\]"),
        (dict[str], r"dict\[str, int\]"),
        ([int], "is not a type"),
        (Page[Holder], "In Page.items > Holder.things, complex has no Candid type"),
        (Page, "In Page.items, ~T has no"),
        (Lost, "hints of Lost cannot be evaluated: name 'Nowhere'"),
        ("list[", "cannot be evaluated"),
        (Seeded, "seed is an InitVar"),
        (nat | int, "Nat and Int are both int"),
        (Literal[1], "1 cannot name a case"),
        (Some[int], r"Some\[T\] \| None"),
        (Func, "Func needs its type"),
        (dict[Profile, int], "keys of .* can change"),
        (TypedDict("Clash", {"a": int, "_97_": int}), "a and 97 have the same Candid id"),
        (Annotated[Func, Method([], [int], "oneway")], "oneway method cannot have results"),
    ],
)
def test_a_hint_with_no_candid_type_is_named(hint, said):
    with pytest.raises(HintError, match=said):
        Signature([hint])


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    ("hint", "value", "said"),
    [
        (nat8, 256, "expected nat8, got 256"),
        (nat, -1, "expected nat, got -1"),
        (int, 1.0, "expected int, got 1.0"),
        (bool, 1, "expected bool"),
        (str, "\ud800", "expected text"),
        (bytes, "a", "expected bytes"),
        (list[str], "abc", "expected a list"),
        (Principal, "aaaaa-aa", "expected a Principal"),
        (Colour, "red", "one of red, green"),
        (Literal["a"], [], "one of a"),
        (Profile, {}, "name: it is missing"),
        (tuple[int, int], (1,), "a tuple of 2"),
        (Page[nat], Page([], Page([1, -2])), r"rest.items\[1\]: expected nat, got -2"),
        (Some[int] | None, 1, r"Some\(...\) or None"),
        (Forest, LOOP, "holds itself"),
    ],
)
def test_a_value_that_does_not_fit_is_named(hint, value, said):
    with pytest.raises(CandidError, match=said):
        Signature([hint], globals()).encode([value])


def test_a_message_that_does_not_fit_is_named():
    message = Signature([int, Page[str]]).encode([1, Page(["a"])])
    with pytest.raises(CandidError, match=r"Value 2 .* items\[0\]: expected nat, got text"):
        Signature([int, Page[nat]]).decode(message)
    with pytest.raises(CandidError, match=r"Value 3 .* expected bool, got none"):
        Signature([int, Page[str], bool]).decode(message)


def test_a_value_suggests_its_hint():
    value = ([1, None], {"a": Colour.red}, NOBODY, Ok(b""), Some(None))
    wanted = tuple[list[int | None], dict[str, Colour], Principal, Ok[bytes], Some[None] | None]
    assert Signature([hint_of(value)]).encode([value]) == Signature([wanted]).encode([value])
    assert Signature([list[str]]).decode(Signature([hint_of([])]).encode([[]])) == [[]]
    with pytest.raises(HintError, match="differ in type"):
        hint_of([1, "a"])
