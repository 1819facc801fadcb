import math
import subprocess
import sys
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, find, given, seed, settings

from cannery import Network, Principal, Some, UsageError, candid
from cannery.testing import arguments, values
from cannery.testing.wording import candid_text
from testing.canisters import COUNTER

DEFINITIONS = """
    type List = opt record { int8; List };
    type Tree = variant { fork : record { Tree; Tree }; many : vec Tree; leaf : nat8 };
    type Even = variant { next : Odd; end };
    type Odd = record { even : Even };
    type Onion = opt Onion;
    type Wide = record { a : opt Wide; b : opt Wide; c : vec Wide; d : opt Wide; e : vec Wide };
    type Endless = record { Endless };
    type Byte = nat8;
"""
SERVICE = f"{DEFINITIONS} service : {{ f : () -> () }}"


def sample(strategy, count):
    drawn = []

    @seed(0)
    @settings(max_examples=count, deadline=None, suppress_health_check=[HealthCheck.too_slow])
    @given(strategy)
    def collect(value):
        drawn.append(value)

    collect()
    return drawn


def simplest(strategy, condition):
    options = settings(max_examples=1000, database=None, phases=[Phase.generate, Phase.shrink])
    return find(strategy, condition, settings=options, random=Random(0))


@pytest.mark.parametrize(
    "type_",
    [
        "record { nat; nat8; nat16; nat32; nat64; int; int8; int16; int32; int64 }",
        "record { a : float32; b : float64; c : bool; d : text; e : null; f : reserved }",
        "record { principal; func (nat) -> () query; service { f : () -> () } }",
        'record { 5 : blob; "a b" : vec Byte; from : record {}; 0 : opt null }',
        "variant { a; 7 : opt opt nat; never : empty; nor : Endless; c : opt reserved }",
        "record { opt empty; vec Endless; bool }",
        "vec vec vec vec vec vec text",
        *("List", "Tree", "Odd", "Onion", "Wide"),
    ],
)
def test_every_value_encodes_and_is_as_a_reply_would_be(type_):
    echo = candid.load(f"{DEFINITIONS} service : {{ f : ({type_}) -> ({type_}) }}").method("f")

    drawn = sample(values(type_, candid=SERVICE), 20)

    assert len(set(map(repr, drawn))) > 1
    for value in drawn:
        assert repr(echo.decode(echo.encode((value,)))) == repr(value)


@pytest.mark.parametrize(
    ("type_", "edges"),
    [
        ("nat64", {0, 1, 2**64 - 1}),
        ("int32", {-(2**31), -1, 2**31 - 1}),
        ("nat", {2**64, 2**128}),
        ("float64", {math.inf}),
        ("text", {"", "\0"}),
        ("blob", {b"", bytes(32)}),
        ("principal", {Principal.anonymous(), Principal("aaaaa-aa")}),
    ],
)
def test_edges_come_up(type_, edges):
    assert edges <= set(sample(values(type_), 200))


def test_principals_are_mostly_known_ones():
    net, friend = Network(), Principal.named("friend")
    handle = net.deploy(COUNTER, arg=b"", candid="service : { f : (vec principal) -> () }")

    drawn = [it for (some,) in sample(arguments(handle.f, principals=[friend]), 50) for it in some]

    known = {friend, handle.id, *map(Principal.named, ("alice", "bob", "carol", "default"))}
    assert known < set(drawn)
    assert sum(it in known for it in drawn) > len(drawn) / 2


@pytest.mark.parametrize(
    ("type_", "condition", "expected"),
    [
        ("nat64", lambda it: it > 10**6, 10**6 + 1),
        ("vec record { nat; text }", lambda it: len(it) > 1, [(0, ""), (0, "")]),
        ("Tree", lambda it: "fork" in it, {"fork": ({"leaf": 0}, {"leaf": 0})}),
        ("List", lambda it: it and it[1] and it[1][1], (0, (0, (0, None)))),
        ("type T = opt T; T", lambda it: it and it.value, Some(Some(None))),
        ("principal", lambda _: True, Principal.named("alice")),
    ],
)
def test_failures_shrink_to_the_simplest_value(type_, condition, expected):
    assert simplest(values(type_, candid=SERVICE), condition) == expected


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: values(int), "as text"),
        (lambda: values("vec"), "'vec' is not a Candid type"),
        (lambda: values("Account"), "Account"),
        (lambda: values("nat, text"), "not one Candid type"),
        (lambda: values("Endless", candid=SERVICE), "has no values"),
        (lambda: values("principal", principals="aaaaa-aa"), "a list of principals"),
        (lambda: arguments("insert"), "takes a method"),
    ],
)
def test_misuse(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()


def test_a_report_has_a_value_on_one_line_with_its_field_names():
    type_ = 'record { owner : text; "a b" : variant { frozen }; notes : vec text }'
    method = candid.load(f"service : {{ f : ({type_}, nat8) -> () }}").method("f")
    value = {"owner": "947_296_307 = \n", "a b": "frozen", "notes": ["x" * 50] * 2}
    message = method.encode((value, 1))

    text = candid_text(message, method)

    assert "\n" not in text
    assert 'owner = "947_296_307 = \\n"' in text
    assert '"a b" = variant { frozen }' in text
    assert method.parse(text) == message


def test_text_needs_no_table_of_a_codec(tmp_path):
    """Hypothesis takes seconds over one, in each new project."""
    draw = "hypothesis.find(cannery.testing.values('text'), lambda it: len(it) > 2)"
    command = [sys.executable, "-c", f"import hypothesis, cannery.testing; {draw}"]

    subprocess.run(command, env={"HYPOTHESIS_STORAGE_DIRECTORY": str(tmp_path)}, check=True)

    assert [it.name for it in tmp_path.rglob("*.json.gz")] == ["charmap.json.gz"]
