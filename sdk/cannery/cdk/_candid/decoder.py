"""Compiles a type on the wire and the type that is wanted to a closure that reads a value.

A reader raises `Misfit` for a value of the wrong type, which an enclosing `opt` turns into `None`,
and `CandidError` or `IndexError` for bytes that are not Candid. Work that consumes no input is
paid for from the source's budget, so that the whole is linear in the size of the message.
"""

from collections import Counter
from collections.abc import Callable
from struct import Struct, calcsize, unpack_from
from typing import Any

from cannery.cdk._candid import model
from cannery.cdk._candid.model import Arm, Type
from cannery.cdk._candid.objects import builder
from cannery.cdk._candid.subtyping import why_not_subtype
from cannery.cdk._candid.vocabulary import Func
from cannery.cdk._candid.wire import Misfit, Source, malformed
from cannery_emulator.values import Principal, Some

Reader = Callable[[Source], Any]

_WIDTHS = {kind: calcsize("<" + code) for kind, code in model.STRUCT_CODES.items()}
_MAX_PRINCIPAL_BYTES = 29
_FEW_KEYS = 64


def _nothing(source: Source) -> None:
    return None


def _empty(source: Source) -> None:
    raise malformed("it has a value of the type empty")


def _principal(source: Source) -> Principal:
    if not source.flag():
        raise malformed("a reference is opaque")
    data = source.blob()
    if len(data) > _MAX_PRINCIPAL_BYTES:
        raise malformed(f"a principal has more than {_MAX_PRINCIPAL_BYTES} bytes")
    return Principal.from_bytes(data)


def _func(source: Source) -> Func:
    if not source.flag():
        raise malformed("a reference is opaque")
    return Func(_principal(source), source.text())


def _future(source: Source) -> None:
    size = source.nat()
    source.nat()
    _advance(source, size)


def _advance(source: Source, size: int) -> int:
    """Steps over bytes, and says where they start."""
    start = source.at
    source.at += size
    if source.at > len(source.data):
        raise IndexError
    return start


def _sized(kind: int) -> Reader:
    unpack, width = Struct("<" + model.STRUCT_CODES[kind]).unpack_from, _WIDTHS[kind]

    def read(source: Source) -> Any:
        at = source.at
        source.at = at + width
        return unpack(source.data, at)[0]

    return read


_LEAVES: dict[int, Reader] = {
    model.NULL: _nothing,
    model.RESERVED: _nothing,
    model.EMPTY: _empty,
    model.BOOL: Source.flag,
    model.NAT: Source.nat,
    model.INT: Source.signed,
    model.TEXT: Source.text,
    model.PRINCIPAL: _principal,
    model.SERVICE: _principal,
    model.FUNC: _func,
    model.FUTURE: _future,
    **{kind: _sized(kind) for kind in model.STRUCT_CODES},
}


def skip(source: Source, wire: Type) -> None:
    """Checks a value that nobody wants, and steps over it."""
    kind = wire.kind
    if kind in _LEAVES:
        _LEAVES[kind](source)
    elif kind == model.OPT:
        if source.flag():
            skip(source, wire.inner)
    elif kind == model.VEC:
        count = source.nat()
        if wire.inner.kind in _WIDTHS:
            _advance(source, count * _WIDTHS[wire.inner.kind])
            return
        source.spend(count)
        for _ in range(count):
            skip(source, wire.inner)
    elif kind == model.RECORD:
        source.spend(len(wire.fields))
        for child in wire.fields.values():
            skip(source, child)
    else:
        skip(source, wire.cases[_case(source, len(wire.cases))])


def _case(source: Source, count: int) -> int:
    position = source.nat()
    if position >= count:
        raise malformed("a variant's index is out of range")
    return position


def _skipper(wire: Type) -> Reader:
    return _LEAVES.get(wire.kind) or (lambda source: skip(source, wire))


def _refuser(problem: str, *path: str) -> Reader:
    """Types that differ are an error only once a value of them is met."""

    def read(source: Source) -> None:
        raise Misfit(problem, *path)

    return read


class Readers:
    """The readers from one header's types. Comparing references is paid for by `spend`."""

    def __init__(self, spend: Callable[[int], None] | None = None, restoring: bool = False) -> None:
        self._spend = spend
        self._restoring = restoring
        self._made: dict[tuple[Type, Type], Reader] = {}

    def of(self, wire: Type, wanted: Type) -> Reader:
        if wire.kind == wanted.kind and model.is_primitive(wire):
            return _LEAVES[wire.kind]
        pair = wire, wanted
        if pair not in self._made:
            # A type that holds itself finds this in its own place.
            self._made[pair] = lambda source: reader(source)  # noqa: PLW0108
            self._made[pair] = reader = self._compile(wire, wanted)
        return self._made[pair]

    def _compile(self, wire: Type, wanted: Type) -> Reader:
        kinds = wire.kind, wanted.kind
        if wanted.kind == model.RESERVED:
            return lambda source: skip(source, wire)
        if kinds in ((model.NAT, model.INT), (model.SERVICE, model.PRINCIPAL)):
            return _LEAVES[wire.kind]
        if wire.kind != wanted.kind and wanted.kind != model.OPT:
            return _refuser(f"expected {wanted}, got {wire}")
        compile_pair: Callable[[Type, Type], Reader] = getattr(self, f"_{wanted}")
        return compile_pair(wire, wanted)

    def _opt(self, wire: Type, wanted: Type) -> Reader:
        if wire.kind in (model.NULL, model.RESERVED):
            return _nothing
        flagged = wire.kind == model.OPT
        inner = wire.inner if flagged else wire
        read_inner = self.of(inner, wanted.inner)
        wrapped = wanted.cls is Some

        def read(source: Source) -> Any:
            if flagged and not source.flag():
                return None
            start = source.at
            try:
                value = read_inner(source)
            except Misfit:
                source.spend(source.at - start)
                source.at = start
                skip(source, inner)
                return None
            return Some(value) if wrapped else value

        return read

    def _vec(self, wire: Type, wanted: Type) -> Reader:
        cls, item = wanted.cls, wire.inner.kind
        if item == model.NAT8 and cls is bytes:
            return Source.blob
        if item == wanted.inner.kind and item in _WIDTHS and cls in (list, tuple, bytearray):
            code, width = model.STRUCT_CODES[item], _WIDTHS[item]

            def read_numbers(source: Source) -> Any:
                count = source.nat()
                start = _advance(source, count * width)
                return cls(unpack_from(f"<{count}{code}", source.data, start))

            return read_numbers
        read_item = self.of(wire.inner, wanted.inner)
        hashed = cls in (dict, set, frozenset)

        def read(source: Source) -> Any:
            count = source.nat()
            source.spend(count)
            items = []
            try:
                for _ in range(count):
                    items.append(read_item(source))  # noqa: PERF401 (the length names a misfit)
            except Misfit as error:
                error.path.append(f"[{len(items)}]")
                raise
            if hashed and count > _FEW_KEYS:
                # Hashes are no secret in a canister, and keys that share one cost their square.
                keys = [key for key, _ in items] if cls is dict else items
                source.spend(sum(n * (n - 1) for n in Counter(map(hash, keys)).values()) // 16)
            return items if cls is list else cls(items)

        return read

    def _record(self, wire: Type, wanted: Type) -> Reader:
        for field, child in wanted.fields.items():
            if field not in wire.fields and child.kind not in model.NULLABLE:
                return _refuser("it is missing", f".{wanted.label(field)}")
        places = {field: place for place, field in enumerate(wanted.attributes)}
        # Fields that nobody wants land in one more place, past the last.
        spare = len(places)
        steps = [
            (places[field], self.of(child, wanted.fields[field]))
            if field in places
            else (spare, _skipper(child))
            for field, child in wire.fields.items()
        ]
        build = builder(wanted, self._restoring)
        foreign = wire is not wanted

        def read(source: Source) -> Any:
            if foreign:
                source.spend(len(steps))
            values = [None] * (spare + 1)
            try:
                for place, read_field in steps:
                    values[place] = read_field(source)
            except Misfit as error:
                error.path.append(f".{wanted.label(list(wanted.attributes)[place])}")
                raise
            del values[spare]
            return build(values)

        return read

    def _variant(self, wire: Type, wanted: Type) -> Reader:
        unknown = (_refuser("the variant has no such case"), Arm("itself", None))
        cases = [
            (self.of(child, wanted.fields[field]), wanted.arms[field])
            if field in wanted.fields
            else unknown
            for field, child in wire.fields.items()
        ]
        ids = list(wire.fields)

        def read(source: Source) -> Any:
            position = _case(source, len(cases))
            read_payload, arm = cases[position]
            try:
                payload = read_payload(source)
            except Misfit as error:
                error.path.append(f".{wanted.label(ids[position])}")
                raise
            return arm.wrap(payload)

        return read

    def _func(self, wire: Type, wanted: Type) -> Reader:
        if why := why_not_subtype(wire, wanted, spend=self._spend):
            return _refuser(f"the {wanted} has another type", why[0])
        return _LEAVES[wanted.kind]

    def _service(self, wire: Type, wanted: Type) -> Reader:
        read = self._func(wire, wanted)
        cls = wanted.cls
        return read if cls is Principal else lambda source: cls(read(source))
