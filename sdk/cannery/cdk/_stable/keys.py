"""Keys as bytes that sort as the keys do."""

from collections.abc import Callable, Iterator
from struct import calcsize
from typing import Any, NamedTuple

from cannery.cdk._candid import model
from cannery.cdk._candid.model import Type
from cannery.cdk._candid.objects import builder, chooser, getter, misfit
from cannery.cdk._candid.vocabulary import HintError
from cannery.cdk._candid.wire import Source
from cannery_emulator.values import Principal, Some

_COMPLEMENT = bytes(range(255, -1, -1))
_LONG_NUMBER = 127


class Coder(NamedTuple):
    """No key's bytes start with another's, so those of a record's fields can be joined."""

    pack: Callable[[Any], bytes]
    """Raises `Misfit` for what is not a key."""
    read: Callable[[Source], Any]


def outline(
    node: Type, path: str = "key", above: tuple[Type, ...] = ()
) -> Iterator[tuple[str, str]]:
    """Each part of a key type and what it is: all that the bytes of a key depend on."""
    if node in above:
        raise HintError("A key cannot be of a recursive type.")
    if node.kind not in _CODERS:
        raise HintError(f"A key cannot hold a {node}. Use whole numbers, text or bytes.")
    if node.cls is frozenset or model.is_mutable(node):
        raise HintError("A key cannot hold a set or change. Use tuples or frozen dataclasses.")
    fields = [node.label(field) for field in node.attributes]
    what = "blob" if node.cls is bytes else str(node)
    yield path, f"{what}({', '.join(fields)})" if node.kind == model.RECORD else what
    if what in ("opt", "vec"):
        yield from outline(node.inner, path + ("?" if what == "opt" else "[]"), (*above, node))
    for field in node.attributes or node.fields:
        yield from outline(node.fields[field], f"{path}.{node.label(field)}", (*above, node))


def coder(node: Type) -> Coder:
    return _CODERS[node.kind](node)


def prefix_packer(node: Type) -> Callable[[Any], bytes]:
    """The bytes shared by the texts, blobs or records that start in a given way."""
    packers = [coder(node.fields[field]).pack for field in node.attributes]
    whole = coder(node).pack

    def pack(prefix: Any) -> bytes:
        if node.kind == model.TEXT or node.cls is bytes:
            return whole(prefix)[:-2]
        if not isinstance(prefix, tuple) or not 0 < len(prefix) <= len(packers):
            raise misfit(
                "the start of a text or of bytes, or a tuple of a key's first fields", prefix
            )
        return b"".join([pack(part) for pack, part in zip(packers, prefix, strict=False)])

    return pack


def _take(source: Source, size: int) -> bytes:
    source.at += size
    return source.data[source.at - size : source.at]


def _pack_bytes(data: Any) -> bytes:
    if not isinstance(data, bytes):
        raise misfit("bytes", data)
    return data.replace(b"\0", b"\0\1") + b"\0\0"


def _read_bytes(source: Source) -> bytes:
    start, end = source.at, source.data.index(b"\0\0", source.at)
    source.at = end + 2
    return source.data[start:end].replace(b"\0\1", b"\0")


def _pack_text(text: Any) -> bytes:
    try:
        return str.encode(text).replace(b"\0", b"\0\1") + b"\0\0"
    except (TypeError, UnicodeEncodeError):
        raise misfit("text", text) from None


def _read_text(source: Source) -> str:
    return _read_bytes(source).decode()


def _pack_principal(value: Any) -> bytes:
    if not hasattr(value, "__principal__"):
        raise misfit("a Principal", value)
    data = bytes(value.__principal__())
    return bytes((len(data),)) + data


def _read_principal(source: Source) -> Principal:
    return Principal.from_bytes(_take(source, _take(source, 1)[0]))


def _pack_bool(value: Any) -> bytes:
    if not isinstance(value, bool):
        raise misfit("bool", value)
    return bytes((value,))


def _pack_null(value: Any) -> bytes:
    if value is not None:
        raise misfit("None", value)
    return b""


def _sized(node: Type) -> Coder:
    code = model.STRUCT_CODES[node.kind]
    width = calcsize("<" + code)
    low = -(1 << 8 * width - 1) if code.islower() else 0
    high = low + (1 << 8 * width)

    def pack(number: Any) -> bytes:
        if not isinstance(number, int) or not low <= number < high:
            raise misfit(node, number)
        return (number - low).to_bytes(width)

    return Coder(pack, lambda source: int.from_bytes(_take(source, width)) + low)


def _unbounded(node: Type) -> Coder:
    """The same for `nat` and `int`, so that one may be widened to the other."""

    def pack(number: Any) -> bytes:
        if not isinstance(number, int) or (number < 0 and node.kind == model.NAT):
            raise misfit(node, number)
        if number < 0:
            return pack(~number).translate(_COMPLEMENT)
        size = (number.bit_length() + 7) // 8
        head = bytes((0x80 + size,)) if size < _LONG_NUMBER else b"\xff" + size.to_bytes(4)
        return head + number.to_bytes(size)

    def read(source: Source) -> int:
        negative = source.data[source.at] < 0x80
        table = _COMPLEMENT if negative else None
        size = _take(source, 1).translate(table)[0] - 0x80
        if size == _LONG_NUMBER:
            size = int.from_bytes(_take(source, 4).translate(table))
        number = int.from_bytes(_take(source, size).translate(table))
        return ~number if negative else number

    return Coder(pack, read)


def _opt(node: Type) -> Coder:
    inner, wrapped = coder(node.inner), node.cls is Some

    def pack(value: Any) -> bytes:
        if value is None:
            return b"\0"
        if wrapped and not isinstance(value, Some):
            raise misfit("Some(...) or None", value)
        return b"\1" + inner.pack(value.value if wrapped else value)

    def read(source: Source) -> Any:
        if not source.flag():
            return None
        return Some(inner.read(source)) if wrapped else inner.read(source)

    return Coder(pack, read)


def _vec(node: Type) -> Coder:
    if node.cls is bytes:
        return Coder(_pack_bytes, _read_bytes)
    inner = coder(node.inner)

    def pack(items: Any) -> bytes:
        if not isinstance(items, tuple):
            raise misfit("a tuple", items)
        return b"".join([b"\1" + inner.pack(item) for item in items]) + b"\0"

    def read(source: Source) -> Any:
        return tuple(inner.read(source) for _ in iter(source.flag, False))

    return Coder(pack, read)


def _record(node: Type) -> Coder:
    parts = [(getter(node, field), coder(node.fields[field])) for field in node.attributes]
    build = builder(node, restoring=True)
    accepted = tuple if issubclass(node.cls, tuple) else node.cls

    def pack(value: Any) -> bytes:
        if not isinstance(value, accepted) or (accepted is tuple and len(value) != len(parts)):
            raise misfit(node.name or f"a tuple of {len(parts)}", value)
        return b"".join([part.pack(get(value)) for get, part in parts])

    return Coder(pack, lambda source: build([part.read(source) for _, part in parts]))


def _variant(node: Type) -> Coder:
    choose = chooser(node)
    payloads = {field: coder(child) for field, child in node.fields.items()}
    fields = {node.label(field): field for field in node.fields}

    def pack(value: Any) -> bytes:
        field, payload = choose(value)
        return _pack_text(node.label(field)) + payloads[field].pack(payload)

    def read(source: Source) -> Any:
        field = fields[_read_text(source)]
        return node.arms[field].wrap(payloads[field].read(source))

    return Coder(pack, read)


_CODERS: dict[int, Callable[[Type], Coder]] = {
    model.NULL: lambda _: Coder(_pack_null, lambda _: None),
    model.BOOL: lambda _: Coder(_pack_bool, Source.flag),
    model.TEXT: lambda _: Coder(_pack_text, _read_text),
    model.PRINCIPAL: lambda _: Coder(_pack_principal, _read_principal),
    model.NAT: _unbounded,
    model.INT: _unbounded,
    **dict.fromkeys(range(model.NAT8, model.FLOAT32, -1), _sized),
    model.OPT: _opt,
    model.VEC: _vec,
    model.RECORD: _record,
    model.VARIANT: _variant,
}
