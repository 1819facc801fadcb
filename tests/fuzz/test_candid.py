"""The CDK's codec against the `candid` crate, on messages of types near the ones that are wanted.

Types are tables, as on the wire, so that they can be recursive: a reference is an entry's place,
or a primitive's opcode.
"""

import re
import struct
from dataclasses import make_dataclass
from enum import Enum
from functools import reduce
from operator import or_
from types import new_class
from typing import Annotated, Optional, TypedDict

import pytest

from cannery import CandidError, Principal, Some, candid
from cannery.cdk import _candid
from cannery.cdk._candid import Case, DeclaredMethod, Func, Methods, Signature, model
from cannery.cdk._candid.table import read_header
from cannery.cdk._candid.wire import Source
from fuzz.mutations import EDGES, mangle
from fuzz.oracles import capped_memory, gist

PRIMITIVES = [it.kind for it in model.PRIMITIVES.values()]
COMMON = [model.NULL, model.NAT, model.INT, model.NAT8, model.TEXT, model.RESERVED]
HINTS = {"null": None, "bool": bool, "int": int, "text": str, "principal": Principal}
IDS = [0, 1, 2, 3, 127, 128, 2**32 - 1]
NAMES = ["", "a", "b", "é", "\U0001f96b"]
# The crate's limits on work and on depth are higher.
LIMITS = "far more data", "nested too deeply"


def reference(draw, size):
    return draw.choice(
        draw.choice([range(size) or COMMON, range(size) or COMMON, COMMON, PRIMITIVES])
    )


def entry(draw, size, functions):
    def some():
        return [reference(draw, size) for _ in range(draw.randrange(3))]

    match kind := draw.choice(
        [model.OPT, model.VEC, model.RECORD, model.VARIANT] * 3 + [model.FUNC, model.SERVICE]
    ):
        case model.OPT | model.VEC:
            return kind, reference(draw, size)
        case model.FUNC:
            modes = draw.choice([[], [], [1], [2], [3]])
            return kind, some(), [] if modes == [2] else some(), modes
        case model.SERVICE:
            names = sorted(draw.sample(NAMES, draw.randrange(3))) if functions else []
            return kind, [(name, draw.choice(functions)) for name in names]
    ids = sorted(draw.sample(IDS[: draw.choice([3, None])], draw.randrange(4)))
    return kind, [(it, reference(draw, size)) for it in ids]


def new_table(draw):
    table, size = [], draw.randint(1, 6)
    for _ in range(size):
        functions = [place for place, it in enumerate(table) if it[0] == model.FUNC]
        table.append(entry(draw, size, functions))
    return table


def near(draw, table, roots):
    """Types that a sender might have instead, and some that none may."""
    table, roots = list(table), list(roots)

    def other():
        if draw.random() < 0.7:
            return reference(draw, len(table))
        table.append(entry(draw, len(table) + 1, []))
        return len(table) - 1

    def vary(items, new):
        items, at = list(items), draw.randint(0, len(items))
        items[at : at + draw.randrange(2)] = draw.choice([[], [new], [new]])
        return items

    for _ in range(draw.choice([0, 1, 1, 2, 4])):
        place = draw.randrange(len(table))
        match table[place]:
            case _ if draw.random() < 0.2:
                roots = vary(roots, other())
            case _ if draw.random() < 0.1:
                table[place] = draw.choice([entry(draw, len(table), []), (draw.randint(-70, -25),)])
            case model.OPT | model.VEC as kind, _:
                table[place] = kind, other()
            case model.RECORD | model.VARIANT as kind, fields:
                fields = vary(fields, (draw.choice(IDS), other()))
                table[place] = kind, sorted(dict(fields).items()) if draw.random() < 0.9 else fields
            case model.SERVICE, methods:
                table[place] = model.SERVICE, vary(methods, (draw.choice(NAMES), other()))
            case model.FUNC, *parts:
                at = draw.randrange(3)
                parts[at] = vary(parts[at], draw.randint(1, 4) if at == 2 else other())
                table[place] = model.FUNC, *parts
    return table, roots


class Message(bytearray):
    """Written with no help from either codec, and now and then with a number that is overlong."""

    def __init__(self, draw, table, roots):
        super().__init__(b"DIDL")
        self.draw, self.table, self.fuel = draw, table, 60
        self.padding = draw.choice([0, 0, 0, 0.05])
        self.each(table, self.entry)
        self.each(roots, self.signed)
        for root in roots:
            self.value(root)

    def number(self, number, is_signed=False):
        groups = max(-(-((~number if number < 0 else number).bit_length() + is_signed) // 7), 1)
        if self.draw.random() < self.padding:
            groups += self.draw.choice([1, 2, 8, 9, 10, 20])
        self.extend(number >> 7 * at & 0x7F | 0x80 for at in range(groups))
        self[-1] &= 0x7F

    def signed(self, number):
        self.number(number, is_signed=True)

    def each(self, items, write):
        self.number(len(items))
        for item in items:
            write(item)

    def blob(self, data):
        self.each(data, self.append)

    def field(self, field):
        label, kind = field
        self.blob(label.encode()) if isinstance(label, str) else self.number(label)
        self.signed(kind)

    def entry(self, entry):
        self.signed(entry[0])
        match entry:
            case model.OPT | model.VEC, inner:
                self.signed(inner)
            case model.FUNC, args, results, modes:
                self.each(args, self.signed)
                self.each(results, self.signed)
                self.blob(modes)
            case _, fields:
                self.each(fields, self.field)
            case _:
                self.blob(self.draw.randbytes(self.draw.randrange(3)))

    def value(self, reference):
        draw = self.draw
        self.fuel -= 1
        match self.table[reference] if reference >= 0 else (reference,):
            case _ if self.fuel < -60:
                pass
            case (model.BOOL,):
                self.append(draw.randrange(2))
            case (model.NAT,):
                self.number(draw.choice([*EDGES, 2**127, 2**128, 2**140 - 1, 2**140, 7**99]))
            case (model.INT,):
                self.signed(draw.choice([-1, 1]) * draw.choice([*EDGES, 64, 2**127, 2**139, 7**99]))
            case (model.TEXT,):
                self.blob(draw.choice(NAMES).encode())
            case (kind,) if kind in model.STRUCT_CODES:
                self.extend(draw.randbytes(struct.calcsize(model.STRUCT_CODES[kind])))
            case model.PRINCIPAL | model.SERVICE, *_:
                self.append(1)
                self.blob(draw.randbytes(draw.choice([0, 1, 10, 10, 29, 29, 30])))
            case model.FUNC, *_:
                self.append(1)
                self.value(model.PRINCIPAL)
                self.value(model.TEXT)
            case model.OPT, inner:
                self.append(is_present := self.fuel > 0 and draw.random() < 0.7)
                if is_present:
                    self.value(inner)
            case model.VEC, inner:
                self.each([inner] * (draw.randrange(4) if self.fuel > 0 else 0), self.value)
            case model.RECORD, fields:
                for _, inner in fields:
                    self.value(inner)
            case model.VARIANT, fields if fields:
                self.number(at := draw.randrange(len(fields)))
                self.value(fields[at][1])
            case (kind,) if kind <= model.FUTURE:
                self.extend(b"\2\0ab")


def did_of(table, roots):
    def name(reference):
        return f"t{reference}" if reference >= 0 else model.KEYWORDS[reference]

    def names(references):
        return f"({', '.join(map(name, references))})"

    def define(kind, *parts):
        match parts:
            case [int(inner)]:
                return name(inner)
            case args, results, modes:
                return f"{names(args)} -> {names(results)} {''.join(map(model.MODES.get, modes))}"
        quote = '"' * (kind == model.SERVICE)
        return "{" + "".join(f"{quote}{key}{quote} : {name(it)};" for key, it in parts[0]) + "}"

    types = (f"type t{n} = {model.KEYWORDS[it[0]]} {define(*it)};" for n, it in enumerate(table))
    return f"{' '.join(types)} service : {{ m : {names(roots)} -> {names(roots)} }}"


def signature_of(draw, table, roots):
    namespace = {}

    def hint(reference):
        word = model.KEYWORDS.get(reference)
        return (vars(_candid) | HINTS)[word] if word else f"t{reference}"

    def method(_, args, results, modes):
        mode = model.MODES[modes[0]] if modes else "update"
        return DeclaredMethod([*map(hint, args)], [*map(hint, results)], mode, namespace)

    def define(entry):
        match entry:
            case model.OPT, inner:
                return Optional[Some[hint(inner)]]  # noqa: UP045 (it may be a string)
            case model.VEC, inner:
                blobs = [bytes, bytearray] * (inner == model.NAT8)
                return draw.choice([list[hint(inner)], tuple[hint(inner), ...], *blobs])
            case model.RECORD, fields:
                hints = {f"_{key}_": hint(it) for key, it in fields}
                if fields and fields[-1][0] == len(fields) - 1 and draw.random() < 0.5:
                    return tuple[*hints.values()]
                made = draw.choice([TypedDict("R", hints), make_dataclass("R", hints.items())])
                made.__module__ = "nowhere"
                return made
            case model.VARIANT, fields:
                cases = [new_class(f"_{key}_", (Case[hint(it)],)) for key, it in fields]
                return reduce(or_, cases) if cases else Enum("Nothing", [])
            case model.SERVICE, methods:
                return Annotated[
                    Principal, Methods({key: method(*table[it]) for key, it in methods})
                ]
        return Annotated[Func, method(*entry)]

    namespace |= {f"t{place}": define(it) for place, it in enumerate(table)}
    return Signature([*map(hint, roots)], namespace)


def attempt(decode, message):
    try:
        return decode(message)
    except CandidError as error:
        return error


def is_overlong(message, refusal):
    """Candid lets any number be padded, and the crate takes only so many bytes for each."""
    place = re.search(r"at byte offset (\d+)", refusal)
    is_padded = place and message[int(place[1])] >= 0x80
    return is_padded or "LEB128 overflow" in refusal or "annotation length" in refusal


def types_in(message):
    return list(model.reachable(read_header(Source(message, 0, 0))))


def has_an_endless_record(message):
    """The crate takes a record that holds itself for `empty`, which fits any reference."""
    left = {it for it in types_in(message) if it.kind == model.RECORD}
    while ending := {it for it in left if left.isdisjoint(it.fields.values())}:
        left -= ending
    return bool(left)


def excuse_for_refusing(message, refusal):
    """Why the crate is wrong to read what the CDK refuses, if it is."""
    if has_an_endless_record(message):
        return "an endless record"
    # The crate does not look at the method's name in a func that it skips.
    if "not UTF-8" in refusal and any(it.kind == model.FUNC for it in types_in(message)):
        return "a skipped name that is no text"
    return None


def compare(ours, crate, message):
    values = attempt(ours.decode, message)
    if isinstance(values, CandidError) and any(it in str(values) for it in LIMITS):
        return "past a limit"
    expected = attempt(crate.decode, message)
    if isinstance(values, CandidError) and isinstance(expected, CandidError):
        return f"refused: {gist(str(values).partition(':')[2])[:22]}"
    if isinstance(values, CandidError):
        excuse = excuse_for_refusing(message, str(values))
        assert excuse, f"only the CDK refuses: {values}"
        return excuse
    read = attempt(crate.decode, again := ours.encode(values))
    # By `repr`, since NaN is not equal to itself.
    if not isinstance(read, CandidError) and repr(read) == repr(expected):
        return "read"
    if has_an_endless_record(message) or has_an_endless_record(again):
        return "an endless record"
    assert not isinstance(read, CandidError), f"the crate refuses what the CDK wrote: {read}"
    if isinstance(expected, CandidError) and is_overlong(message, str(expected)):
        return "too long a number for the crate"
    # As docs/fidelity.md says, the crate reads no empty vector of another type as a blob.
    assert "b''" in repr(read), f"the CDK reads {read!r}, and the crate: {expected!r}"
    return "an empty blob"


def test_a_skipped_func_needs_a_name_that_is_text():
    func = b"DIDL\x01\x6a\x00\x00\x00\x01\x00\x01\x01\x00\x01"
    assert Signature([], {}).decode(func + b"a") == Signature([], {}).decode(b"DIDL\x00\x00")
    with pytest.raises(CandidError, match="not UTF-8"):
        Signature([], {}).decode(func + b"\xff")


def test_candid(cases):
    with capped_memory():
        for draw in cases(150):
            table = new_table(draw)
            roots = [draw.randrange(len(table)), reference(draw, len(table))][: draw.randint(1, 2)]
            did = did_of(table, roots)
            ours, crate = signature_of(draw, table, roots), candid.load(did).method("m")
            for _ in range(20):
                message = bytes(Message(draw, *near(draw, table, roots)))
                for _ in range(draw.choice([0, 0, 0, 1, 1, 2])):
                    message = message[:4] + mangle(draw, message[4:])
                try:
                    cases.count(compare(ours, crate, message))
                except Exception as failure:
                    failure.add_note(f"{did}\n{message.hex(' ')}")
                    raise
