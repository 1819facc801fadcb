"""The structures that stable memory holds, by name, and the types they have had."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from cannery.cdk._candid import Signature, model, nat64
from cannery.cdk._candid.model import Type
from cannery.cdk._candid.subtyping import why_not_subtype
from cannery.cdk._candid.table import read_header, write_header
from cannery.cdk._candid.wire import Source
from cannery.cdk._stable.errors import StableError
from cannery.cdk._stable.memory import DIRECTORY_ANCHOR, Memory
from cannery.cdk._stable.tree import Tree

# The kind, the anchor, the key's outline, each type that values were written at, and the names
# in those types, which Candid knows only by their hashes.
_ENTRY = Signature([str, nat64, dict[str, str], list[bytes], list[str]])


class Schema(NamedTuple):
    kind: str
    key: dict[str, str]
    value: Type


class Opened(NamedTuple):
    tree: Tree
    is_new: bool
    versions: list[Type]
    """Each type that values were written at. The declared one is among them."""


@cache
def memory() -> Memory:
    return Memory.open()


def open_structure(name: str, schema: Schema) -> Opened:
    """Finds or makes the structure, unless what it holds cannot be read as declared."""
    directory = Tree(memory(), DIRECTORY_ANCHOR)
    stored = directory.get(name.encode())
    kind, anchor, key, headers, labels = (
        _ENTRY.decode(stored)
        if stored
        else (schema.kind, Tree.create(memory()).anchor, schema.key, [], [])
    )
    header = write_header([schema.value])
    versions = [schema.value if old == header else _stored_type(old, labels) for old in headers]
    if problem := next(_problems(kind, key, versions, schema), None):
        raise StableError(
            f"The stable {kind} {name!r} cannot be read as it is now declared: {problem}. Keep the "
            "old type, or declare a structure with another name and copy the data to it."
        )
    if header not in headers:
        headers.append(header)
        versions.append(schema.value)
    in_use = {label for node in model.reachable([schema.value]) for label in node.labels.values()}
    entry = _ENTRY.encode([kind, anchor, schema.key, headers, sorted({*labels, *in_use})])
    if entry != stored:
        directory.put(name.encode(), entry)
    return Opened(Tree(memory(), anchor), stored is None, versions)


def _stored_type(header: bytes, labels: list[str]) -> Type:
    (root,) = read_header(Source(header, 0, 0))
    by_id = {model.field_id(label): label for label in labels}
    for node in model.reachable([root]):
        if node.fields:
            node.labels = by_id
    return root


def _problems(kind: str, key: dict[str, str], versions: list[Type], new: Schema) -> Iterator[str]:
    if kind != new.kind:
        yield f"it is now a {new.kind}"
    for path, was in key.items():
        now = new.key.get(path, "gone")
        if now != was and (was, now) != ("nat", "int"):
            yield f"{path} was {was} and is now {now}"
    # Against every version, as a field may have been dropped and added again with another type.
    for version in versions:
        if why := why_not_subtype(version, new.value, lossless=True):
            yield f"value{why[0]} {why[1]}"
