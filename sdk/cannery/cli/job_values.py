"""A job's values as a shell gives and takes them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from cannery import flow
from cannery.cli.options import open_workspace
from cannery.errors import ProjectError, UsageError, suggest
from cannery.files import read_bytes, shown, write_atomically
from cannery.flow import Runtime, Value

_KINDS = "text", "hex", "file", "chunks", "handle", "procedure", "checkpoint"
_PARTS = {"id": 0, "module": 1, "heap": 2, "stable": 3, "certified-data": 4}
_MOST_LEVELS = 100
_MOST_BYTES = 1 << 30
_MOST_ENTRIES = 10**7


def parse(argument: str, runtime: Runtime) -> Value:
    kind, _, rest = argument.partition(":")
    match kind if re.match("[a-z]+:", argument) else None:
        case None if re.fullmatch("[0-9]{1,20}", argument):
            return flow.blob(int(argument))
        case None if re.fullmatch("[0-9]+", argument):
            raise UsageError("A number in a job is from 0 to 2**64 - 1. Text can follow `text:`.")
        case None:
            return flow.blob(os.fsencode(argument))
        case "text":
            return flow.blob(os.fsencode(rest))
        case "hex" if re.fullmatch("([0-9a-fA-F]{2})*", rest):
            return flow.blob(bytes.fromhex(rest))
        case "hex":
            raise UsageError(f"{rest!r} is not pairs of hex digits.")
        case "file":
            try:
                return flow.blob(read_bytes(Path(rest)))
            except ProjectError as error:
                raise UsageError(str(error)) from None
        case "chunks":
            return flow.chunks(rest)
        case "handle":
            return flow.strict(flow.named(rest))
        case "procedure":
            return flow.procedure(rest)
        case "checkpoint":
            return _from_checkpoint(runtime, *rest.split("/", 2))
    advice = suggest(kind, _KINDS)
    raise UsageError(f"No argument is of the kind {kind!r}. {advice} Text can follow `text:`.")


def _from_checkpoint(
    runtime: Runtime, name: str, canister: str | None = None, part: str | None = None
) -> Value:
    from cannery.network.checkpoint import Checkpoint
    from cannery.project.checkpoints import Checkpoints

    if canister == "":
        raise UsageError(f"A canister's name must follow `checkpoint:{name}/`.")
    if part is not None and part not in _PARTS:
        raise UsageError(f"A canister has no part {part!r}. {suggest(part, _PARTS)}")
    checkpoints = Checkpoints(open_workspace())
    checkpoint = Checkpoint.load(checkpoints.path(name))
    wanted = None if canister is None else checkpoints.find(checkpoint, name, canister)
    tree = runtime.tree_of(checkpoint, wanted)
    return tree if part is None else tree[_PARTS[part]]


def check_output(file: Path) -> None:
    if file.exists() and not file.is_file():
        raise UsageError(f"The result cannot replace {shown(file)}. Name a file.")


def write(value: Value, file: Path) -> None:
    """A tree is written as its blobs, one after another."""
    write_atomically(file.resolve(), _blobs(value))  # A link stays, and its file is written.


def plain(value: Value) -> object:
    _check_printable(value)
    return _plain(value)


def text(value: Value) -> str:
    _check_printable(value)
    return _text(value)


def _blobs(value: Value) -> Iterator[bytes]:
    ahead = [value]
    while ahead:
        if (value := ahead.pop()).kind == "blob":
            yield value.read()
        else:
            ahead += reversed(list(value))


def _check_printable(value: Value) -> None:
    """Trees share their parts, so a small result can be a vast text."""
    ahead, entries, size = [(value, 0)], 0, 0
    while ahead:
        value, level = ahead.pop()
        if value.kind == "tree":
            entries += value.size
            ahead += ((entry, level + 1) for entry in value)
        else:
            size += value.size
        if level > _MOST_LEVELS or entries > _MOST_ENTRIES or size > _MOST_BYTES:
            raise UsageError("The result is too large or too deep to print. Use --output.")


def _plain(value: Value) -> object:
    return value.read() if value.kind == "blob" else list(map(_plain, value))


def _text(value: Value, *, is_entry: bool = False) -> str:
    if value.kind == "tree":
        return f"[{', '.join(_text(entry, is_entry=True) for entry in value)}]"
    content = value.read()
    decoded = content.decode(errors="surrogateescape")
    if decoded.isprintable() or (len(content) != 8 and "".join(decoded.split()).isprintable()):
        return repr(decoded) if is_entry else decoded
    return str(int(value)) if len(content) == 8 else f"0x{content.hex()}"
