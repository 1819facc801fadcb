"""DFINITY's Candid test suite, with each of its types rebuilt as a Python hint."""

import re
from enum import Enum
from functools import reduce
from operator import or_
from pathlib import Path
from types import new_class
from typing import Annotated, Optional, TypedDict

import pytest

from cannery import CandidError, Principal, Some
from cannery.cdk import _candid
from cannery.cdk._candid import Case, Func, Method, Methods, Signature
from cannery_emulator._native import Interface, parse_untyped

SUITE = Path(__file__).parents[3] / "shared/data/candid"
STRING = r'"(?:[^"\\]|\\.)*"'
INPUT = rf"(?:blob )?{STRING}"
ASSERTION = re.compile(
    rf"assert\s+({INPUT})\s*(?:(==|!=)\s*({INPUT})\s*)?(!?:)\s*(\(.*?\))\s*({STRING})?;\s*$",
    re.DOTALL | re.MULTILINE,
)
NAMED = {
    **vars(_candid),
    "null": None,
    "bool": bool,
    "int": int,
    "text": str,
    "blob": bytes,
    "principal": Principal,
}


class HintParser:
    """Candid's type syntax. A defined name stays a string, as a forward reference would."""

    def __init__(self, text):
        self.tokens = re.findall(rf"{STRING}|->|\w+|\S", text)

    def take(self, expected=None):
        if expected is None or self.tokens[:1] == [expected]:
            return self.tokens.pop(0)
        return None

    def many(self, item, separator, closer):
        self.take()
        items = []
        while not self.take(closer):
            items.append(item())
            self.take(separator)
        return items

    def sequence(self):
        return self.many(self.hint, ",", ")")

    def label(self):
        word = self.take()
        return f"_{word}_" if word.isdigit() else word.strip('"')

    def field(self):
        if self.tokens[1] != ":":
            return None, self.hint()
        label, _ = self.label(), self.take(":")
        return label, self.hint()

    def case(self):
        return new_class(self.label(), (Case[self.hint() if self.take(":") else None],))

    def method(self):
        args, _, results = self.sequence(), self.take("->"), self.sequence()
        mode = self.take("query") or self.take("composite_query") or self.take("oneway")
        return Method(args, results, mode or "update")

    def named_method(self):
        name, _ = self.label(), self.take(":")
        return name, self.method()

    def hint(self):
        match word := self.take():
            case "opt":
                return Optional[Some[self.hint()]]  # noqa: UP045
            case "vec":
                return list[self.hint()]
            case "record":
                fields = enumerate(self.many(self.field, ";", "}"))
                record = TypedDict("Record", {name or f"_{at}_": t for at, (name, t) in fields})
                record.__module__ = "nowhere"
                return record
            case "variant":
                cases = self.many(self.case, ";", "}")
                return reduce(or_, cases) if cases else Enum("Nothing", [])
            case "func":
                return Annotated[Func, self.method()]
            case "service":
                return Annotated[Principal, Methods(dict(self.many(self.named_method, ";", "}")))]
        return NAMED[word] if word.islower() else word


def unescape(literal):
    def byte(escape):
        code = escape[1]
        return bytes.fromhex(code.decode()) if len(code) == 2 else code

    return re.sub(rb"\\([0-9a-fA-F]{2}|[\"'\\])", byte, literal[1:-1].encode())


def assertions():
    """Those whose input is binary. The rest test a parser of text, which a canister lacks."""
    for path in sorted(SUITE.glob("*.test.did")):
        text = re.sub(r"(?s:/\*.*?\*/)|(?m:^//.*)", "", path.read_text())
        definitions = dict(re.findall(r"(?m)^type (\w+) = (.*);$", text))
        found = ASSERTION.findall(text)
        assert len(found) == len(re.findall(r"(?m)^assert", text))
        for number, (left, relation, right, verdict, types, title) in enumerate(found):
            if left.startswith("blob"):
                case = definitions, left, relation, right, verdict, types
                yield pytest.param(*case, id=f"{path.name[:-9]}-{number}-{title[1:-1]}")


@pytest.mark.skipif(not SUITE.is_dir(), reason="Candid's test suite is not beside the repository")
@pytest.mark.parametrize(
    ("definitions", "left", "relation", "right", "verdict", "types"), list(assertions())
)
def test_assertion(definitions, left, relation, right, verdict, types):
    namespace = {name: HintParser(body).hint() for name, body in definitions.items()}
    signature = Signature(HintParser(types).sequence(), namespace)

    def decode(given):
        if given.startswith("blob"):
            return signature.decode(unescape(given[5:]))
        defined = "".join(f"type {name} = {body};" for name, body in definitions.items())
        [(_, crate)] = Interface(f"{defined} service : {{ m : {types} -> () }}").methods()
        text = unescape(given).decode()
        try:
            message = crate.parse(text)
        except CandidError:
            # It takes no text whose fields differ from the type's. All such texts hold only nats.
            message = parse_untyped(re.sub(r"\d+\b(?! =)", r"(\g<0> : nat)", text))
        return signature.decode(message)

    if verdict == "!:":
        with pytest.raises(CandidError):
            decode(left)
        return
    values = decode(left)
    assert repr(signature.decode(signature.encode(values))) == repr(values)
    if relation:
        assert (values == decode(right)) == (relation == "==")
