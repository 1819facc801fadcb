"""Declarations, changes of type, values that change in place, and the layout, on the host."""

from dataclasses import dataclass, field, make_dataclass
from enum import Enum
from struct import pack
from typing import Literal, NamedTuple

import pytest

from cannery import CandidError, Principal
from cannery.cdk import _stable, nat, nat8, nat64
from cannery.cdk._stable import (
    DeclarationError,
    StableCell,
    StableDict,
    StableError,
    StableList,
    StableSet,
)
from support.stable import Audit, Host


@pytest.fixture
def host(monkeypatch):
    yield (host := Host(monkeypatch))
    host.forget()


@dataclass
class User:
    name: str
    posts: list[str] = field(default_factory=list)


Nest = tuple["Nest", ...]


def record(**fields):
    return make_dataclass("Record", list(fields.items()))


def pair(**fields):
    return NamedTuple("Pair", list(fields.items()))


def test_compatible_types_read_what_every_earlier_version_wrote(host):
    first = record(age=nat, mood=Literal["glad"], gone=str)
    StableDict[nat, first]("users")[1] = first(30, "glad", "x")
    host.upgrade()
    second = record(mood=Literal["sad", "glad"], age=int, email=str | None)
    StableDict[int, second]("users")[-2] = second("sad", -1, "a@b")
    host.upgrade()
    third = record(age=int | None, mood=Literal["sad", "glad"], email=str | None)
    users = StableDict[int, third]("users")
    _stable.attach()
    before = bytes(host.memory)
    assert dict(users) == {-2: third(-1, "sad", "a@b"), 1: third(30, "glad", None)}
    _stable.save()
    assert host.memory == before


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (StableList[int], StableList[nat], "value was int and is now nat"),
        (StableList[nat8], StableList[nat64], "value was nat8 and is now nat64"),
        (StableList[int | None], StableList[str | None], "value was int and is now text"),
        (StableList[int | None], StableList[int], "value was opt and is now int"),
        (StableList[record(a=int)], StableList[record(a=int, b=str)], "value.b is new and not opt"),
        (
            StableList[User],
            StableList[record(name=str, posts=list[int])],
            r"value.posts\[\] was text and is now int",
        ),
        (
            StableList[Enum("Mood", ["glad", "sad"]) | None],
            StableList[Enum("Mood", ["glad"]) | None],
            "value.sad is a case that is gone",
        ),
        (StableList[int], StableDict[int, int], "it is now a dict"),
        (StableSet[int], StableSet[int | None], "key was int and is now opt"),
        (StableSet[Literal["a", "b"]], StableSet[Literal["a"]], "key.b was null and is now gone"),
        (
            StableSet[pair(x=int, y=int)],
            StableSet[pair(y=int, x=int)],
            r"key was record\(x, y\) and is now record\(y, x\)",
        ),
    ],
)
def test_an_incompatible_type_is_refused_by_name_and_changes_nothing(host, old, new, said):
    old("things")
    _stable.attach()
    before = bytes(host.memory)
    host.upgrade()
    new("things")
    with pytest.raises(StableError, match=f"'things' .*{said}"):
        _stable.attach()
    assert host.memory == before


def test_a_dropped_field_cannot_return_with_another_type(host):
    for hint in (record(a=int, b=int), record(a=int)):
        StableList[hint]("l")
        _stable.attach()
        host.upgrade()
    StableList[record(a=int, b=str | None)]("l")
    with pytest.raises(StableError, match=r"value\.b was int and is now text"):
        _stable.attach()


def test_a_structure_keeps_its_data_while_it_is_not_declared(host):
    StableCell[str]("motto", "first").value += "!"
    host.upgrade()
    StableList[bytes]("other").extend([bytes(5000)] * 20)
    host.upgrade()
    assert StableCell[str]("motto", "second").get() == "first!"


@pytest.mark.parametrize(
    ("start", "said"),
    [
        (b"CANNERY\0\2", "layout version 2"),
        (b"MGR\1", "ic-stable-structures"),
        (b"hello", "foreign data: it starts b'hello"),
        (b"", "foreign data"),
    ],
)
def test_memory_of_another_layout_is_refused_and_left_alone(host, start, said):
    host.memory += start.ljust(65_536, b"\0")
    StableList[int]("l")
    with pytest.raises(StableError, match=said):
        _stable.attach()
    assert host.memory == start.ljust(65_536, b"\0")


def golden_image():
    """The example in docs/stable-memory.md, laid out by hand from the tables there."""
    entry = (
        b"DIDL\x05\x6d\x01\x6c\x02\x00\x71\x01\x71\x6d\x03\x6d\x7b\x6d\x71\x05\x71\x78\x00\x02\x04"
        + (b"\x04dict" + pack("<Q", 4096))
        + b"\x01\x03key\x04text"
        + b"\x01\x07DIDL\x00\x01\x71"
        + b"\x00"
    )
    named = b"\x05notes" + b"\0" + entry
    short = b"\x03a\0\0" + b"\0" + b"\0\x02hi"
    long = b"\x03b\0\0" + b"\1" + pack("<QQ", 4608, 303)
    blocks = {
        0: b"CANNERY\0" + pack("<10Q", 1, 16384, 0, 4160, 4224, 4352, 0, 5120, 6144, 0),
        128: pack("<BQQ", 4, 8192, 1),
        4096: pack("<BQQ", 4, 12288, 2),
        **{4096 + 2**order: bytes([0, order]) for order in (6, 7, 8, 10, 11)},
        4608: pack("<BQ", 3, 0) + b"\0\xac\x02" + b"x" * 300,
        8192: pack("<BQHB", 1, 0, 1, len(named)) + named,
        12288: pack("<BQHBB", 1, 0, 2, len(short), len(long)) + short + long,
    }
    image = bytearray(65_536)
    for address, block in blocks.items():
        image[address : address + len(block)] = block
    return image


def test_the_golden_image_is_read(host):
    host.memory += golden_image()
    assert dict(StableDict[str, str]("notes")) == {"a": "hi", "b": "x" * 300}
    assert host.memory == golden_image()


def test_the_golden_image_is_written(host):
    StableDict[str, str]("notes").update(a="hi", b="x" * 300)
    assert host.memory == golden_image()


def test_keys_have_the_documented_bytes(host):
    hint = tuple[int, int, nat8, Principal, str | None, tuple[bool, ...], Literal["on"]]
    StableSet[hint]("s").add((256, -1, 7, Principal("2vxsx-fae"), "a\0", (True,), "on"))
    StableList[None]("l").append(None)
    assert Audit(host.memory).trees == {
        "s": {bytes.fromhex("820100 7f 07 0104 01 6100010000 010100 6f6e0000"): b"\0"},
        "l": {bytes.fromhex("8000000000000000"): b"\0"},
    }


def test_a_change_in_place_is_kept(host):
    users = StableDict[str, User]("users")
    users["a"] = put = User("a")
    put.name = "Ann"
    _stable.save()
    users["a"].posts.append("one")
    assert users["a"] is users["a"]
    users.setdefault("b", User("b")).posts.append("two")
    for user in users.values():
        user.name += "!"
    host.upgrade()
    assert list(StableDict[str, User]("users").values()) == [
        User("Ann!", ["one"]),
        User("b!", ["two"]),
    ]


@pytest.mark.parametrize("displace", [{"a": User("new")}, {}])
def test_a_value_that_was_replaced_or_removed_is_no_longer_written(host, displace):
    users = StableDict[str, User]("users")
    users["a"] = old = User("old")
    users.update(displace) if displace else users.pop("a")
    old.name = "changed"
    host.upgrade()
    assert dict(StableDict[str, User]("users")) == displace


def test_a_suspended_method_shares_its_value_with_those_that_run_meanwhile(host):
    cell = StableCell[User]("user", User("a"))
    posts = cell.value.posts
    held = _stable.save()
    cell.value.posts.append("meanwhile")
    _stable.save()
    _stable.resume(held)
    posts.append("after")
    host.upgrade()
    assert StableCell[User]("user", User("a")).value.posts == ["meanwhile", "after"]


def test_what_does_not_fit_is_refused_and_nothing_is_lost(host):
    users = StableDict[nat, User]("users")
    users[1] = User("a")
    with pytest.raises(CandidError, match="key does not fit the stable dict 'users': expected nat"):
        users[-1] = User("b")
    with pytest.raises(CandidError, match=r"'users': posts\[0\]: expected text, got 5"):
        users[1] = User("b", [5])
    users[1].name = None
    with pytest.raises(CandidError, match="name: expected text, got None"):
        _stable.save()
    host.forget()
    assert dict(StableDict[nat, User]("users")) == {1: User("a")}


def test_the_deepest_value_that_can_be_written_can_be_read_from_a_deeper_call(host):
    cell, value, depth = StableCell["Nest"]("nest", ()), (), 0
    with pytest.raises(CandidError, match="nested too deeply"):  # noqa: PT012
        while True:
            cell.set(value := (value,))
            depth += 1

    def read(calls):
        return read(calls - 1) if calls else cell.get()

    assert repr(read(100)).count(",") == depth > 100


def test_a_stored_value_does_not_run_post_init_again(host):
    @dataclass(frozen=True)
    class Price:
        cents: int

        def __post_init__(self):
            object.__setattr__(self, "cents", self.cents * 100)

    assert StableCell[Price]("price", Price(2)).get().cents == 200


def test_the_fields_of_a_class_are_stored(host):
    def declare():
        hints = {"posts": list[str], "likes": "dict[str, int]", "tags": set[str], "owner": User}
        where = {"namespace": {}, "filename": "main.py", "lineno": 1}
        fields = {name: _stable.field(name, hint, **where) for name, hint in hints.items()}
        return type("Account", (), {**fields, "n": _stable.field("n", int, 7, **where)})()

    it = declare()
    with pytest.raises(AttributeError, match="'owner' has no default"):
        _ = it.owner
    it.owner, it.likes, it.tags = User("a"), {"x": 1}, {"t"}
    it.owner.posts.append("p")
    it.posts += ["a", "b"]
    it.posts = (post.upper() for post in it.posts)
    it.n += 1
    with pytest.raises(CandidError, match="expected text"):
        it.posts = ["fine", 5]
    host.upgrade()
    it = declare()
    assert (it.posts, it.likes, it.tags) == (["A", "B"], {"x": 1}, {"t"})
    assert (it.owner, it.n) == (User("a", ["p"]), 8)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("StableDict('d')", r"must say what it holds, as StableDict\[str, int\]"),
        ("StableList[complex]('d')", "complex has no Candid type"),
        ("StableDict[float, int]('d')", "key cannot hold a float64"),
        ("StableDict[User, int]('d')", "frozen dataclasses"),
        ("StableCell[nat]('d', -1)", "expected nat, got -1"),
        ("StableList[int]([1])", "takes a name first"),
        ("StableList[int]('d'); StableSet[int]('d')", "'d' is taken, at main.py:2"),
    ],
)
def test_a_wrong_declaration_names_its_line_with_no_stable_memory(host, source, said):
    code = compile(f"\n{source}\n_stable.prepare()", "main.py", "exec")
    with pytest.raises(DeclarationError, match=said) as raised:
        exec(code, dict(globals()))
    assert (raised.value.filename, raised.value.lineno, host.memory) == ("main.py", 2, b"")
