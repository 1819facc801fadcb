"""Messages made to be expensive are refused, or read, in steps linear in their size."""

import sys
from dataclasses import dataclass
from typing import Annotated

import pytest

from cannery import CandidError, Principal, Some
from cannery.cdk._candid import Func, Method, Signature, nat, nat64, reserved


@dataclass
class Fork:
    _0_: "Fork | None"
    _1_: "Fork | None"


Nest = list["Nest"]
Maybe = Some["Maybe"] | None


def leb(number):
    """With room for a sign, so that it also serves as an index into the table."""
    return bytes([number]) if number < 64 else bytes([number & 127 | 128]) + leb(number >> 7)


def message(table, value=b"", root=0):
    return b"DIDL" + leb(len(table)) + b"".join(table) + b"\x01" + leb(root) + value


def doubling(depth):
    """Each record holds two of the next: 2**depth values in no bytes."""
    forks = [b"\x6c\x02\x00" + leb(n) + b"\x01" + leb(n) for n in range(1, depth + 1)]
    return [*forks, b"\x6c\x00"]


def nulls(count):
    return (
        b"\x6c"
        + leb(count + 1)
        + b"\x00\x7e"
        + b"".join(leb(n + 1) + b"\x7f" for n in range(count))
    )


HUGE = leb(2**60)
VEC_OF_NEXT = b"\x6d\x01"
CHAIN = [b"\x6d" + leb(n) for n in range(1, 9000)] + [b"\x6d\x7f"]
ATTACKS = {
    "a huge table": (None, b"DIDL" + HUGE, "more types"),
    "too many types": (None, message([b"\x6e\x7f"] * 10_001, b"\0"), "10,000"),
    "a huge record": (None, b"DIDL\x01\x6c" + HUGE + b"\x00\x7f", "too soon"),
    "a huge count of values": (None, b"DIDL\x00" + HUGE + b"\x7f", "too soon"),
    "a huge text": (str, b"DIDL\x00\x01\x71" + HUGE, "too soon"),
    "a huge blob": (bytes, message([b"\x6d\x7b"], HUGE), "too soon"),
    "a huge list of numbers": (list[nat64], message([b"\x6d\x78"], HUGE), "too soon"),
    "a length of 70,000 bits": (str, b"DIDL\x00\x01\x71" + b"\xff" * 10**4 + b"\1", "too soon"),
    "an endless number": (nat, b"DIDL\x00\x01\x7d" + b"\x80" * 10**4, "too soon"),
    "a long principal": (Principal, b"DIDL\x00\x01\x68\x01\x1e" + bytes(30), "29 bytes"),
    "two annotations": (reserved, b"DIDL\x01\x6a\0\0\2\1\2\0", "more than one annotation"),
    "nulls": (list[None], message([b"\x6d\x7f"], HUGE), "far more"),
    "nulls as options": (list[int | None], message([b"\x6d\x7f"], HUGE), "far more"),
    "nulls to skip": (reserved, message([b"\x6d\x7f"], HUGE), "far more"),
    "nulls under an option": (int | None, message([b"\x6d\x7f"], HUGE), "far more"),
    "many lists of a few nulls": (
        list[list[None]],
        message([VEC_OF_NEXT, b"\x6d\x7f"], leb(2000) + leb(2000) * 2000),
        "far more",
    ),
    "records that are mostly null": (
        list[tuple[bool]],
        message([VEC_OF_NEXT, nulls(2000)], leb(2000) + bytes(2000)),
        "far more",
    ),
    "doubling records to skip": (reserved, message(doubling(60)), "far more"),
    "doubling records": (Fork, message(doubling(60)), "far more"),
    "a record of itself": (reserved, message([b"\x6c\x01\x00\x00"]), "too deeply"),
    "deep values": (Nest, message([b"\x6d\x00"], b"\1" * 5000 + b"\0"), "too deeply"),
    "deep options": (Maybe, message([b"\x6e\x00"], b"\1" * 5000 + b"\0"), "too deeply"),
    "deep types": (Nest, message(CHAIN, b"\0"), "too deeply"),
}


def calls_made(action):
    """A count of work that, unlike time, does not depend on the machine."""
    count = 0

    def tally(*_):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_refused_at_a_cost_bounded_by_its_size(name):
    hint, data, reason = ATTACKS[name]
    signature = Signature([hint], globals())

    def attack():
        with pytest.raises(CandidError, match=reason):
            signature.decode(data)

    assert calls_made(attack) < 150_000 + 100 * len(data)


def test_a_long_number_is_read_and_written():
    number = -(7**100_000)
    signature = Signature([int])
    assert signature.decode(signature.encode([number])) == [number]


def test_keys_that_share_a_hash_are_refused():
    signature = Signature([dict[int, bool]])
    pairs = Signature([list[tuple[int, bool]]])
    assert len(signature.decode(pairs.encode([[(n, True) for n in range(5000)]]))[0]) == 5000
    colliding = [(n * sys.hash_info.modulus, True) for n in range(5000)]
    with pytest.raises(CandidError, match="far more"):
        signature.decode(pairs.encode([colliding]))


def test_a_reference_with_a_deep_type_is_compared_without_recursion():
    signature = Signature([Annotated[Func, Method([], [Nest])] | None], globals())
    chain = [b"\x6d" + leb(n) for n in range(2, 3000)] + [b"\x6d\x6f"]
    data = message([b"\x6a\x00\x01\x01\x00", *chain], b"\1\1\0\1m")
    assert signature.decode(data) == [Func(Principal("aaaaa-aa"), "m")]


def test_a_header_is_parsed_once_and_few_are_remembered():
    signature = Signature([int])
    messages = [b"DIDL" + leb(n) + b"\x6e\x7f" * n + b"\x01\x7d\x05" for n in range(20, 60)]
    first, second = (calls_made(lambda: signature.decode(messages[0])) for _ in range(2))
    assert second < first / 10
    assert all(signature.decode(each) == [5] for each in messages)
    assert calls_made(lambda: signature.decode(messages[0])) >= first
