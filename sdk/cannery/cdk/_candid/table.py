"""A message's header: the magic bytes, the table of types, and the type of each value."""

from collections.abc import Callable, Sequence

from cannery.cdk._candid import model
from cannery.cdk._candid.model import Type
from cannery.cdk._candid.wire import Source, malformed, write_blob, write_nat, write_signed

MAGIC = b"DIDL"
MAX_TYPES = 10_000
_PRIMITIVE_OF_KIND = {node.kind: node for node in model.PRIMITIVES.values()}


def write_header(types: Sequence[Type]) -> bytes:
    table = [node for node in model.reachable(types) if not model.is_primitive(node)]
    index = {node: position for position, node in enumerate(table)}
    out = bytearray(MAGIC)

    def refer(node: Type) -> None:
        write_signed(out, index.get(node, node.kind))

    def refer_to_all(nodes: Sequence[Type]) -> None:
        write_nat(out, len(nodes))
        for node in nodes:
            refer(node)

    write_nat(out, len(table))
    for node in table:
        write_signed(out, node.kind)
        if node.kind in (model.OPT, model.VEC):
            refer(node.inner)
        elif node.kind == model.FUNC:
            refer_to_all(node.args)
            refer_to_all(node.results)
            write_blob(out, bytes(sorted(node.modes)))
        elif node.kind == model.SERVICE:
            write_nat(out, len(node.methods))
            for name, method in node.methods.items():
                write_blob(out, name.encode())
                refer(method)
        else:
            write_nat(out, len(node.fields))
            for field, child in node.fields.items():
                write_nat(out, field)
                refer(child)
    refer_to_all(types)
    return bytes(out)


def read_header(source: Source) -> list[Type]:
    """Reads from the start of a message, and leaves `source` at its first value."""
    if not source.data.startswith(MAGIC):
        raise malformed("it does not start with DIDL")
    source.at = len(MAGIC)
    count = source.nat()
    if count > min(MAX_TYPES, len(source.data) // 2):
        raise malformed(f"its table has more types than it has room for, or than {MAX_TYPES:,}")
    table = [Type(model.FUTURE) for _ in range(count)]

    def reference() -> Type:
        code = source.signed()
        if 0 <= code < count:
            return table[code]
        if code not in _PRIMITIVE_OF_KIND:
            raise malformed("a type is neither primitive nor in the table")
        return _PRIMITIVE_OF_KIND[code]

    for node in table:
        _read_entry(source, node, reference)
    if any(method.kind != model.FUNC for node in table for method in node.methods.values()):
        raise malformed("a service has a method that is not a function")
    return [reference() for _ in range(source.nat())]


def _read_entry(source: Source, node: Type, reference: Callable[[], Type]) -> None:
    node.kind = kind = max(source.signed(), model.FUTURE)
    if kind in (model.OPT, model.VEC):
        node.inner = reference()
    elif kind in (model.RECORD, model.VARIANT):
        previous = -1
        for _ in range(source.nat()):
            field = source.nat()
            if not previous < field <= 0xFFFFFFFF:
                raise malformed("field ids are out of order or out of range")
            node.fields[field] = reference()
            previous = field
    elif kind == model.FUNC:
        node.args = [reference() for _ in range(source.nat())]
        node.results = [reference() for _ in range(source.nat())]
        if len(modes := source.blob()) > 1:
            raise malformed("a function has more than one annotation")
        node.modes = frozenset(modes)
        if not node.modes <= model.MODES.keys():
            raise malformed("a function has an unknown annotation")
    elif kind == model.SERVICE:
        last = None
        for _ in range(source.nat()):
            name = source.text()
            if last is not None and name <= last:
                raise malformed("a service's methods are out of order")
            node.methods[name] = reference()
            last = name
    elif kind == model.FUTURE:
        source.blob()
    else:
        raise malformed("its table has an entry that is not a compound type")
