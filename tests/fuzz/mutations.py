"""Changes to bytes, and to the trees that CBOR, JSON and MessagePack hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

EDGES = [0, 1, 2, *(2**bits + by for bits in (7, 8, 16, 31, 32, 63) for by in (-1, 0)), 2**64 - 1]
_SPLICES = [b"\0", b"\x7f", b"\x80", b"\xff", b"\xff" * 4, b"\xff" * 8, b"\xff" * 9 + b"\1"]
_TEXTS = ["", " ", "\0", "a\r\nb", "é", "\U0001f96b" * 70, "x" * 5000, "-1", "{}", "%s%n"]
_STRANGERS = [None, True, False, 0, -1, 0.5, 1e300, "", "a", b"", b"\4", [], [[]], [None], {}]


@dataclass(frozen=True)
class Packed:
    """Bytes that hold a tree of their own, so that `mutate` can go inside."""

    value: Any
    pack: Callable[[Any], bytes]

    def __bytes__(self):
        return self.pack(self.value)


def mangle(draw, data):
    """The bytes with one change, which now and then comes to none."""
    size = len(data)
    at = draw.choice(
        [draw.randint(0, size)] * 4 + [draw.randint(0, min(size, 40)), max(size - 1, 0)]
    )
    span = draw.choice([1, 1, 2, 4, 8, 32, draw.randint(0, size)])
    before, taken, after = data[:at], data[at : at + span], data[at + span :]
    match draw.randrange(10):
        case 0 | 1 if taken:
            return before + bytes([taken[0] ^ 1 << draw.randrange(8)]) + data[at + 1 :]
        case 2 if taken:
            return before + bytes([(taken[0] + draw.choice([-1, 1])) % 256]) + data[at + 1 :]
        case 3:
            return before
        case 4:
            return before + after
        case 5:
            return before + taken + taken + after
        case 6:
            return before + bytes(len(taken)) + after
        case 7:
            splice = draw.choice(_SPLICES)
            return before + splice + data[at + draw.choice([0, 1, len(splice)]) :]
        case 8:
            return before + data[draw.randint(0, size) :][:span] + after
    return before + draw.randbytes(span) + draw.choice([after, data[at:]])


def mutate(draw, tree, oddities=()):
    """A copy with a few changes. Most keep the type of what they change, to get past a parser.

    `oddities` are values that only the tree's own format has.
    """
    for _ in range(draw.choice([1, 1, 1, 2, 3])):
        nodes = list(_walk(tree))
        # By name first, or a long list of numbers would take most of the changes.
        by_name = {}
        for path, node in nodes:
            by_name.setdefault(tuple(it for it in path if isinstance(it, str)), []).append(
                (path, node)
            )
        path, node = draw.choice(draw.choice(list(by_name.values())))
        if oddities and draw.random() < 0.06:
            tree = _put(tree, path, draw.choice(oddities))
        else:
            tree = _put(tree, path, _changed(draw, node, [it for _, it in nodes]))
    return tree


def _walk(node, path=()):
    yield path, node
    match node:
        case Packed():
            yield from _walk(node.value, (*path, None))
        case dict():
            for key, child in node.items():
                yield from _walk(child, (*path, key))
        case list() | tuple():
            for place, child in enumerate(node):
                yield from _walk(child, (*path, place))


def _put(node, path, new):
    if not path:
        return new
    step, *rest = path
    match node:
        case Packed():
            return replace(node, value=_put(node.value, rest, new))
        case dict():
            return {**node, step: _put(node[step], rest, new)}
    return [*node[:step], _put(node[step], rest, new), *node[step + 1 :]]


def _changed(draw, node, others):
    roll = draw.random()
    if roll < 0.08:
        return draw.choice(_STRANGERS)
    if roll < 0.25:
        return draw.choice([it for it in others if type(it) is type(node)])
    match node:
        case bool():
            return not node
        case int():
            near = [node - 1, node + 1, node * 2, node // 2, node + 2**32]
            return draw.choice([*EDGES, *(min(it, 2**64 - 1) for it in near * 2)])
        case bytes() | Packed():
            return mangle(draw, bytes(node))
        case str() if roll < 0.6:
            return mangle(draw, node.encode(errors="replace")).decode(errors="replace")
        case str():
            return draw.choice(_TEXTS)
        case dict() if node:
            key = draw.choice(list(node))
            rest = {name: it for name, it in node.items() if name != key}
            renamed = _changed(draw, key, [key]) if isinstance(key, int | str | bytes) else key
            moved = {renamed if isinstance(renamed, type(key)) else key: node[key]}
            return draw.choice([rest, rest, {}, rest | moved, node | moved])
        case list() | tuple() if node:
            items, at = list(node), draw.randrange(len(node))
            without = items[:at] + items[at + 1 :]
            more = items + [items[at]] * draw.choice([1, 1, 2, 40])
            return draw.choice([[], without, without, more, more, draw.sample(items, len(items))])
        case list() | tuple():
            return [draw.choice(others)]
    return draw.choice([*EDGES, draw.choice(others)])
