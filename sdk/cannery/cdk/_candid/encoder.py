"""Compiles a type to a closure that appends a value's bytes, or raises `Misfit`."""

from collections.abc import Callable, Collection, Mapping
from struct import Struct
from struct import error as struct_error
from typing import Any

from cannery.cdk._candid import model
from cannery.cdk._candid.model import Type
from cannery.cdk._candid.objects import chooser, getter, misfit
from cannery.cdk._candid.wire import Misfit, write_blob, write_nat, write_signed
from cannery_emulator.values import Some

Writer = Callable[[bytearray, Any], None]


def _null(out: bytearray, value: Any) -> None:
    if value is not None:
        raise misfit("None", value)


def _reserved(out: bytearray, value: Any) -> None:
    """It takes any value and keeps nothing."""


def _empty(out: bytearray, value: Any) -> None:
    raise misfit("no value at all", value)


def _bool(out: bytearray, value: Any) -> None:
    if value is not True and value is not False:
        raise misfit("bool", value)
    out.append(value)


def _nat(out: bytearray, value: Any) -> None:
    if not isinstance(value, int) or value < 0:
        raise misfit("nat", value)
    write_nat(out, value)


def _int(out: bytearray, value: Any) -> None:
    if not isinstance(value, int):
        raise misfit("int", value)
    write_signed(out, value)


def _text(out: bytearray, value: Any) -> None:
    try:
        data = str.encode(value)
    except (TypeError, UnicodeEncodeError):
        raise misfit("text", value) from None
    write_blob(out, data)


def _blob(out: bytearray, value: Any) -> None:
    if not isinstance(value, (bytes, bytearray)):
        raise misfit("bytes", value)
    write_blob(out, value)


def _principal(out: bytearray, value: Any) -> None:
    try:
        data = bytes(value.__principal__())
    except AttributeError:
        raise misfit("a Principal", value) from None
    out.append(1)
    write_blob(out, data)


def _func(out: bytearray, value: Any) -> None:
    if not isinstance(value, tuple) or len(value) != 2:
        raise misfit("a Func", value)
    out.append(1)
    _principal(out, value[0])
    _text(out, value[1])


def _sized(kind: int) -> Writer:
    pack = Struct("<" + model.STRUCT_CODES[kind]).pack

    def write(out: bytearray, value: Any) -> None:
        try:
            out += pack(value)
        except (struct_error, OverflowError):
            raise misfit(model.KEYWORDS[kind], value) from None

    return write


_LEAVES: dict[int, Writer] = {
    model.NULL: _null,
    model.RESERVED: _reserved,
    model.EMPTY: _empty,
    model.BOOL: _bool,
    model.NAT: _nat,
    model.INT: _int,
    model.TEXT: _text,
    model.PRINCIPAL: _principal,
    model.SERVICE: _principal,
    model.FUNC: _func,
    **{kind: _sized(kind) for kind in model.STRUCT_CODES},
}


class Writers:
    """The writers of one graph of types."""

    def __init__(self) -> None:
        self._made: dict[Type, Writer] = {}

    def of(self, node: Type) -> Writer:
        if node.kind in _LEAVES:
            return _LEAVES[node.kind]
        if node not in self._made:
            # A type that holds itself finds this in its own place.
            self._made[node] = lambda out, value: writer(out, value)  # noqa: PLW0108
            self._made[node] = writer = getattr(self, f"_{node}")(node)
        return self._made[node]

    def _opt(self, node: Type) -> Writer:
        write_inner = self.of(node.inner)
        wrapped = node.cls is Some

        def write(out: bytearray, value: Any) -> None:
            if value is None:
                out.append(0)
                return
            if wrapped:
                if not isinstance(value, Some):
                    raise misfit("Some(...) or None", value)
                value = value.value
            out.append(1)
            write_inner(out, value)

        return write

    def _vec(self, node: Type) -> Writer:
        if node.cls in (bytes, bytearray):
            return _blob
        write_item = self.of(node.inner)
        cls = node.cls

        def write(out: bytearray, value: Any) -> None:
            if cls is dict:
                if type(value) is not dict and not isinstance(value, Mapping):
                    raise misfit("a dict", value)
                value = value.items()
            elif type(value) is not cls and (
                isinstance(value, (str, Mapping)) or not isinstance(value, Collection)
            ):
                raise misfit(f"a {cls.__name__}", value)
            write_nat(out, len(value))
            for position, item in enumerate(value):
                try:
                    write_item(out, item)
                except Misfit as error:
                    error.path.append(f"[{position}]")
                    raise

        return write

    def _record(self, node: Type) -> Writer:
        steps = [
            (getter(node, field), self.of(child), f".{node.label(field)}")
            for field, child in node.fields.items()
        ]
        positional = issubclass(node.cls, tuple)
        accepted = (tuple, list) if positional else node.cls
        expected = node.name or f"a tuple of {len(steps)}"

        def write(out: bytearray, value: Any) -> None:
            if not isinstance(value, accepted) or (positional and len(value) != len(steps)):
                raise misfit(expected, value)
            for get, write_field, step in steps:
                try:
                    write_field(out, get(value))
                except Misfit as error:
                    error.path.append(step)
                    raise
                except (KeyError, AttributeError):
                    raise Misfit("it is missing", step) from None

        return write

    def _variant(self, node: Type) -> Writer:
        choose = chooser(node)
        cases = {
            field: (position, self.of(child))
            for position, (field, child) in enumerate(node.fields.items())
        }

        def write(out: bytearray, value: Any) -> None:
            field, payload = choose(value)
            position, write_payload = cases[field]
            write_nat(out, position)
            try:
                write_payload(out, payload)
            except Misfit as error:
                error.path.append(f".{node.label(field)}")
                raise

        return write
