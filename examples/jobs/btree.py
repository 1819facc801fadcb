"""Builds the B+-tree that `lookup` searches."""

import struct

from cannery import flow


def build(items: dict[int, bytes], arity: int) -> flow.Value:
    level = [(key, flow.blob(items[key])) for key in sorted(items)]
    is_leaf = True
    while is_leaf or len(level) > 1:
        groups = (level[start : start + arity] for start in range(0, len(level), arity))
        level, is_leaf = [(group[0][0], _node(group, is_leaf)) for group in groups], False
    return level[0][1]


def find(lookup: flow.Value, root: flow.Value, key: int) -> flow.Value:
    return flow.apply(lookup, key, flow.strict(flow.select(root, 0)), flow.ref(root))


def _node(children: list[tuple[int, flow.Value]], is_leaf: bool) -> flow.Value:
    keys, values = zip(*children, strict=True)
    return flow.tree([struct.pack(f"<{1 + len(keys)}Q", is_leaf, *keys), *values])
