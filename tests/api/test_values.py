"""Python's values as Candid's and back. The bytes follow the Candid specification's grammar."""

import copy
import math
import pickle
from dataclasses import dataclass
from typing import NamedTuple

import pydantic
import pytest

from api.canisters import echo, replying
from cannery import CandidError, Principal, RejectCode, Some, UsageError, cdk

TYPES = """
    type List = opt record { head : int; tail : List };
    type Tree = variant { leaf; node : vec Tree };
    type Byte = nat8;
    type Transfer = record { from : text; memo : opt blob; to : record { owner : principal } };
"""
SOMEONE = Principal.from_bytes(b"\xca\xff\xee")


@pytest.mark.parametrize(
    ("types", "value", "encoded"),
    [
        ("null", None, "00 01 7f"),
        ("reserved", None, "00 01 70"),
        ("bool", True, "00 01 7e 01"),
        ("nat", 624485, "00 01 7d e58e26"),
        ("nat", 2**70, "00 01 7d" + "80" * 10 + "01"),
        ("int", -123456, "00 01 7c c0bb78"),
        ("nat8", 255, "00 01 7b ff"),
        ("nat16", 256, "00 01 7a 0001"),
        ("nat32", 2**32 - 1, "00 01 79 ffffffff"),
        ("nat64", 2**63, "00 01 78 0000000000000080"),
        ("int8", -128, "00 01 77 80"),
        ("int16", -2, "00 01 76 feff"),
        ("int32", 2**31 - 1, "00 01 75 ffffff7f"),
        ("int64", -(2**63), "00 01 74 0000000000000080"),
        ("float32", 0.5, "00 01 73 0000003f"),
        ("float64", -0.5, "00 01 72 000000000000e0bf"),
        ("text", "☃\0", "00 01 71 04 e2988300"),
        ("principal", SOMEONE, "00 01 68 01 03 caffee"),
        ("blob", b"\1\2", "01 6d7b 01 00 02 0102"),
        ("blob", b"", "01 6d7b 01 00 00"),
        ("vec Byte", b"\1\2", "01 6d7b 01 00 02 0102"),
        ("vec int8", [1, -1], "01 6d77 01 00 02 01ff"),
        ("vec text", [], "01 6d71 01 00 00"),
        ("opt bool", None, "01 6e7e 01 00 00"),
        ("opt bool", False, "01 6e7e 01 00 01 00"),
        ("opt null", Some(None), "01 6e7f 01 00 01"),
        ("opt opt bool", None, "02 6e01 6e7e 01 00 00"),
        ("opt opt bool", Some(None), "02 6e01 6e7e 01 00 01 00"),
        ("opt opt bool", Some(True), "02 6e01 6e7e 01 00 01 01 01"),
        ("record {}", {}, "01 6c00 01 00"),
        ("record { b : bool; a : nat8 }", {"a": 7, "b": True}, "01 6c02 617b 627e 01 00 07 01"),
        ("record { nat8; bool }", (7, True), "01 6c02 007b 017e 01 00 07 01"),
        ("record { 1 : nat8 }", {1: 7}, "01 6c01 017b 01 00 07"),
        ("variant { b : nat8; a }", {"a": None}, "01 6b02 617f 627b 01 00 00"),
        ("variant { b : nat8; a }", {"b": 7}, "01 6b02 617f 627b 01 00 01 07"),
        ("service {}", SOMEONE, "01 6900 01 00 01 03 caffee"),
        ("func () -> () query", (SOMEONE, "f"), "01 6a00000101 01 00 01 01 03 caffee 01 66"),
    ],
)
def test_a_value_has_these_bytes_both_ways(net, types, value, encoded):
    call = echo(net, types, TYPES).call(value)
    assert call.trace.arg == b"DIDL" + bytes.fromhex(encoded)
    assert (call.result(), type(call.result())) == (value, type(value))


def test_no_result_is_none_and_several_are_a_tuple(net):
    assert echo(net, "")() is None
    assert echo(net, "nat, text")(1, "a") == (1, "a")


def test_trailing_arguments_that_admit_null_may_be_left_out(net):
    assert echo(net, "nat, opt nat, null")(1) == (1, None, None)


@pytest.mark.parametrize(
    ("types", "value"),
    [
        ("List", {"head": 1, "tail": {"head": -2, "tail": None}}),
        ("Tree", {"node": [{"leaf": None}, {"node": []}]}),
        ("vec opt record { blob; vec blob }", [None, (b"a", [b"", b"b"])]),
        ("int", -(10**5000)),
        ("float64", math.inf),
        ("blob", bytes(range(256)) * 7000),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_value_comes_back_as_it_went(net, types, value):
    assert echo(net, types, TYPES)(value) == value


@dataclass
class Account:
    owner: object


@dataclass
class Transfer:
    from_: str
    to: Account


class TransferModel(pydantic.BaseModel):
    sender: str = pydantic.Field(alias="from")
    to: dict
    memo: bytes | None = None


class TransferTuple(NamedTuple):
    to: Account
    from_: str


TRANSFER = {"from": "me", "memo": None, "to": {"owner": SOMEONE}}


@pytest.mark.parametrize(
    ("types", "given", "returned"),
    [
        ("Transfer", Transfer("me", Account(SOMEONE)), TRANSFER),
        ("Transfer", TransferModel(**{"from": "me"}, to={"owner": SOMEONE}), TRANSFER),
        ("Transfer", TransferTuple(Account(str(SOMEONE)), "me"), TRANSFER),
        ("record { nat; text }", [1, "a"], (1, "a")),
        ("Tree", "leaf", {"leaf": None}),
        ("opt nat", Some(1), 1),
        ("opt opt nat", 1, Some(1)),
        ("vec nat", (1, 2), [1, 2]),
        ("blob", [1, 2], b"\1\2"),
        ("blob", bytearray(b"a"), b"a"),
        ("blob", memoryview(b"abcd")[::2], b"ac"),
        ("float64", 3, 3.0),
        ("reserved", object(), None),
    ],
)
def test_other_spellings_are_accepted(net, types, given, returned):
    assert echo(net, types, TYPES)(given) == returned


def test_a_handle_stands_for_its_principal(net, counter):
    assert echo(net, "principal")(counter) == counter.id


@pytest.mark.parametrize(
    ("reply", "types", "value"),
    [
        ("00 01 7d 07", "int", 7),
        ("00 01 7d 07", "opt nat", 7),
        ("00 01 7d 07", "opt text", None),
        ("00 02 7d 7e 07 01", "nat", 7),
        ("00 00", "opt nat", None),
        ("01 6c02 617b 627e 01 00 07 01", "record { a : nat8; c : opt nat }", {"a": 7, "c": None}),
        ("01 6c02 617b 627e 01 00 07 01", "record { b : reserved }", {"b": None}),
        ("01 6b01 627b 01 00 00 07", "variant { a; b : nat8 }", {"b": 7}),
        ("01 6b01 627b 01 00 00 07", "opt variant { a }", None),
    ],
)
def test_a_reply_of_a_subtype_is_coerced(net, reply, types, value):
    assert replying(net, b"DIDL" + bytes.fromhex(reply), types)() == value


@pytest.mark.parametrize(
    ("types", "arguments", "complaint"),
    [
        ("nat", (-1,), "argument 1: -1 is not a nat"),
        ("nat", (True,), "argument 1: True is not a nat"),
        ("nat", (1.0,), "argument 1: 1.0 is not a nat"),
        ("float32", (1e300,), "argument 1: 1e+300 is not a float32"),
        ("bool", (1,), "argument 1: 1 is not a bool"),
        ("text, nat8", ("a", 256), "argument 2: 256 is not a nat8"),
        ("int64", (2**63,), f"argument 1: {2**63} is not a"),
        ("nat64", (10**5000,), "argument 1: a number of 16610 bits is not a nat64"),
        ("text", ([10**5000],), "argument 1: [a number of 16610 bits] is not a text"),
        ("text", (b"a",), "argument 1: b'a' is not a text"),
        ("text", ("\ud800",), "is not a text"),
        ("blob", ("a",), "argument 1: 'a' is not a blob"),
        ("vec text", ("ab",), "argument 1: 'ab' is not a vec text"),
        ("vec nat", ([1, "x"],), "argument 1[1]: 'x' is not a nat"),
        ("principal", ("aaaaa-ab",), "'aaaaa-ab' is not a principal"),
        ("empty", (None,), "argument 1: None is not"),
        ("vec Transfer", ([Transfer("me", Account(5))],), "argument 1[0].to.owner: 5 is not a"),
        ("Transfer", ({"from": "me"},), "argument 1: the field 'to' is missing"),
        ("Transfer", ({**TRANSFER, "meme": b""},), "no field 'meme'. Did you mean 'memo'?"),
        ("Transfer", ({**TRANSFER, "from_": "you"},), "the field 'from' is given twice"),
        ("Tree", ({"leaf": None, "node": []},), "is not a Tree"),
        ("Tree", ({"node": ["leef"]},), "argument 1.node[0]: there is no field 'leef'. Did you"),
        ("record { nat; nat }", ((1, 2, 3),), "there is no field 2"),
        ("nat, text", (1,), "it takes (nat, text), but 1 argument was given"),
        ("", (1, 2), "it takes (), but 2 arguments were given"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_wrong_argument_is_named_and_nothing_is_sent(net, types, arguments, complaint):
    method = echo(net, types, TYPES)
    before = net.state_hash()
    with pytest.raises(CandidError, match=r"^echo: ") as caught:
        method(*arguments)
    assert complaint in str(caught.value)
    assert net.state_hash() == before


@pytest.mark.parametrize(
    ("text", "raw"),
    [
        ("aaaaa-aa", ""),
        ("2vxsx-fae", "04"),
        ("em77e-bvlzu-aq", "abcd01"),
        ("ryjl3-tyaaa-aaaaa-aaaba-cai", "00000000000000020101"),
    ],
)
def test_a_principal_as_text_and_as_bytes(text, raw):
    principal = Principal.from_bytes(bytes.fromhex(raw))
    assert (str(principal), bytes(Principal(text)).hex()) == (text, raw)
    assert {principal} == {Principal(text.upper()), pickle.loads(pickle.dumps(principal))}


def test_named_principals():
    assert Principal.named("alice") == Principal.named("alice") != Principal.named("bob")
    assert Principal.anonymous() == Principal("2vxsx-fae") != "2vxsx-fae"


@pytest.mark.parametrize("text", ["", "aaaaa-ab", "aaaaaaa", "aaaaa-aa ", "2vxs-xfae", "é", 5, b""])
def test_what_is_not_a_principal(text):
    with pytest.raises(UsageError, match="principal"):
        Principal(text)


def test_some_compares_copies_and_matches():
    assert copy.deepcopy(Some([1])) == Some([1]) != Some([2])
    assert Some(None) not in {None, Some(0)}
    match Some(1):
        case Some(value):
            assert value == 1


def test_canisters_and_their_tests_share_one_reject_code():
    assert cdk.RejectCode is RejectCode
