"""The codec against the `candid` crate, on generated types and values."""

from dataclasses import make_dataclass
from enum import Enum
from functools import reduce
from operator import or_
from types import new_class
from typing import Any, NamedTuple, TypedDict

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cannery import CandidError, Principal, Some
from cannery.cdk import _candid
from cannery.cdk._candid import Case, Method, Signature, service_text
from cannery_emulator._native import Interface

seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


class Kind(NamedTuple):
    hint: Any
    did: str
    values: st.SearchStrategy
    """Pairs of one value as a canister sees it and as the crate's binding does."""


def leaf(hint, did, values):
    return Kind(hint, did, values.map(lambda value: (value, value)))


def sized(name, bits):
    low = -(2 ** (bits - 1)) if name == "int" else 0
    did = f"{name}{bits}"
    return leaf(getattr(_candid, did), did, st.integers(low, low + 2**bits - 1))


LEAVES = [
    leaf(_candid.nat, "nat", st.integers(0) | st.integers(0, 2**300)),
    leaf(int, "int", st.integers() | st.integers(-(2**300), 2**300)),
    leaf(str, "text", st.text()),
    leaf(bool, "bool", st.booleans()),
    leaf(None, "null", st.none()),
    leaf(bytes, "blob", st.binary(max_size=200)),
    leaf(float, "float64", st.floats(allow_nan=False)),
    leaf(_candid.float32, "float32", st.floats(allow_nan=False, width=32)),
    leaf(Principal, "principal", st.binary(max_size=29).map(Principal.from_bytes)),
    *(sized(name, bits) for name in ("nat", "int") for bits in (8, 16, 32, 64)),
]
NAMES = st.sampled_from(["a", "b", "owner", "amount", "Ok", "record", "größe"])


def optional(inner):
    if inner.did == "null" or inner.did.startswith("opt"):
        present = inner.values.map(lambda pair: (Some(pair[0]), Some(pair[1])))
        return Kind(Some[inner.hint] | None, f"opt {inner.did}", st.just((None, None)) | present)
    return Kind(inner.hint | None, f"opt {inner.did}", st.just((None, None)) | inner.values)


def vector(inner):
    host = bytes if inner.did == "nat8" else list
    values = st.lists(inner.values, max_size=3)
    pairs = values.map(lambda items: ([a for a, _ in items], host(b for _, b in items)))
    return Kind(list[inner.hint], f"vec {inner.did}", pairs)


def positional(parts):
    pairs = st.tuples(*(part.values for part in parts)).map(lambda p: tuple(zip(*p, strict=True)))
    did = f"record {{ {'; '.join(part.did for part in parts)} }}"
    return Kind(tuple[*(part.hint for part in parts)], did, pairs)


def mapping(inner):
    def split(items):
        return {k: a for k, (a, _) in items.items()}, [(k, b) for k, (_, b) in items.items()]

    pairs = st.dictionaries(st.text(max_size=3), inner.values, max_size=3).map(split)
    return Kind(dict[str, inner.hint], f"vec record {{ text; {inner.did} }}", pairs)


def labelled(fields):
    return "{ " + "; ".join(f'"{name}" : {kind.did}' for name, kind in fields.items()) + " }"


def record(fields, maker):
    hints = {name: kind.hint for name, kind in fields.items()}
    cls = maker("Thing", hints if maker is TypedDict else list(hints.items()))

    def split(pairs):
        return cls(**{n: a for n, (a, _) in pairs.items()}), {n: b for n, (_, b) in pairs.items()}

    values = st.fixed_dictionaries({name: kind.values for name, kind in fields.items()})
    return Kind(cls, f"record {labelled(fields)}", values.map(split))


def variant(fields):
    cases = {name: new_class(name, (Case[kind.hint],)) for name, kind in fields.items()}
    values = [
        kind.values.map(lambda pair, name=name: (cases[name](pair[0]), {name: pair[1]}))
        for name, kind in fields.items()
    ]
    return Kind(reduce(or_, cases.values()), f"variant {labelled(fields)}", st.one_of(values))


def enumeration(names):
    cls = Enum("Choice", names)
    did = f"variant {labelled(dict.fromkeys(names, LEAVES[4]))}"
    return Kind(cls, did, st.sampled_from(cls).map(lambda member: (member, {member.name: None})))


def compound(inner):
    fields = st.dictionaries(NAMES, inner, min_size=1, max_size=3)
    return st.one_of(
        inner.map(optional),
        inner.map(vector),
        inner.map(mapping),
        st.lists(inner, min_size=1, max_size=3).map(positional),
        st.builds(record, fields, st.sampled_from([make_dataclass, TypedDict, NamedTuple])),
        fields.map(variant),
        st.lists(NAMES, min_size=1, unique=True).map(enumeration),
    )


KINDS = st.recursive(st.sampled_from(LEAVES), compound, max_leaves=8)


def crate_for(did):
    [(_, signature)] = Interface(f"service : {{ m : ({did}) -> ({did}) }}").methods()
    return signature


@seeded
@given(KINDS, st.data())
def test_each_reads_what_the_other_writes(kind, data):
    ours, theirs = data.draw(kind.values)
    signature, crate = Signature([kind.hint]), crate_for(kind.did)
    assert signature.decode(crate.encode((theirs,))) == [ours]
    assert crate.decode(signature.encode([ours])) == crate.decode(crate.encode((theirs,)))


@seeded
@given(KINDS, st.data())
def test_the_printed_service_has_the_type_of_the_hint(kind, data):
    _, theirs = data.draw(kind.values)
    [(_, printed)] = Interface(service_text({"m": Method([kind.hint], [kind.hint])})).methods()
    crate = crate_for(kind.did)
    message = crate.encode((theirs,))
    assert printed.decode(message) == crate.decode(message)
    assert crate.decode(printed.encode((theirs,))) == crate.decode(message)


def related(inner):
    """Pairs of types that are alike, so that a value of the first often fits the second."""

    def both(make):
        return lambda pair: (make(pair[0]), make(pair[1]))

    def some_fields(make):
        def build(fields, left_out):
            sides = [{name: pair[side] for name, pair in fields.items()} for side in (0, 1)]
            sides[left_out % 2].pop(list(fields)[left_out % len(fields)])
            return make(sides[0]), make(sides[1])

        return st.builds(build, st.dictionaries(NAMES, inner, min_size=2), st.integers(0, 11))

    return st.one_of(
        inner.map(both(optional)),
        inner.map(both(vector)),
        inner.map(lambda pair: (pair[0], optional(pair[1]))),
        some_fields(lambda fields: record(fields, TypedDict)),
        some_fields(variant),
    )


FEW = st.sampled_from(LEAVES[:5])
PAIRS = st.recursive(
    FEW.map(lambda kind: (kind, kind)) | st.tuples(FEW, FEW), related, max_leaves=6
)


@settings(seeded, max_examples=400)
@given(PAIRS, st.data())
def test_both_coerce_a_value_to_another_type_alike(pair, data):
    sent, wanted = pair
    message = crate_for(sent.did).encode((data.draw(sent.values)[1],))
    signature, crate = Signature([wanted.hint]), crate_for(wanted.did)
    try:
        expected = crate.decode(message)
    except CandidError:
        with pytest.raises(CandidError):
            signature.decode(message)
    else:
        assert crate.decode(signature.encode(signature.decode(message))) == expected


@settings(seeded, max_examples=300)
@given(KINDS, st.data())
def test_a_damaged_message_is_refused_or_read_as_the_crate_reads_it(kind, data):
    signature, crate = Signature([kind.hint]), crate_for(kind.did)
    message = bytearray(signature.encode([data.draw(kind.values)[0]]))
    at = data.draw(st.integers(4, len(message) - 1))
    message[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    try:
        values = signature.decode(bytes(message))
    except CandidError:
        return
    if "record { text;" not in kind.did:  # A dict keeps one of two equal keys.
        assert repr(crate.decode(signature.encode(values))) == repr(crate.decode(bytes(message)))
