"""Edits the custom sections of a Wasm module, where a canister's metadata lives."""

from collections.abc import Callable, Iterator
from typing import Literal

from cannery.errors import BuildError

_MAGIC = b"\0asm"
_GZIP_MAGIC = b"\x1f\x8b\x08"
HEADER_SIZE = 8
_CUSTOM_SECTION = 0


def is_module(data: bytes) -> bool:
    """Whether `data` starts as a module does, plain or gzipped. Installing it checks the rest."""
    return data.startswith((_MAGIC, _GZIP_MAGIC))


def is_gzipped(module: bytes) -> bool:
    return module.startswith(_GZIP_MAGIC)


def has_metadata(module: bytes, name: str) -> bool:
    return any(section in _section_names(name) for section, _ in sections(module))


def with_metadata(
    module: bytes, name: str, content: str | bytes, visibility: Literal["public", "private"]
) -> bytes:
    """`module` with the metadata `name` set, in place of any that it had by that name."""
    label = f"icp:{visibility} {name}".encode()
    payload = (
        encode_size(len(label))
        + label
        + (content.encode() if isinstance(content, str) else content)
    )
    section = bytes([_CUSTOM_SECTION]) + encode_size(len(payload)) + payload
    return _without(module, lambda section: section in _section_names(name)) + section


def without_debug_sections(module: bytes) -> bytes:
    """`module` with only the custom sections that the IC reads: metadata and function names."""
    return _without(module, lambda section: section != "name" and not section.startswith("icp:"))


def _section_names(metadata: str) -> tuple[str, str]:
    return f"icp:public {metadata}", f"icp:private {metadata}"


def _without(module: bytes, unwanted: Callable[[str], bool]) -> bytes:
    kept = (section for name, section in sections(module) if name is None or not unwanted(name))
    return module[:HEADER_SIZE] + b"".join(kept)


def sections(module: bytes) -> Iterator[tuple[str | None, bytes]]:
    """Each section whole, with its name if it is a custom one."""
    start = HEADER_SIZE
    while start < len(module):
        payload, end = sized(module, start + 1)
        name = None
        if module[start] == _CUSTOM_SECTION:
            name = module[slice(*sized(module, payload))].decode(errors="replace")
        yield name, module[start:end]
        start = end


def sized(module: bytes, offset: int) -> tuple[int, int]:
    """The start and end of the bytes whose LEB128 size is at `offset`."""
    size = 0
    for index, byte in enumerate(module[offset : offset + 5]):
        size |= (byte & 0x7F) << (7 * index)
        start = offset + index + 1
        if byte < 0x80:
            if start + size <= len(module):
                return start, start + size
            break
    raise BuildError(f"The Wasm module is damaged at byte {offset}.")


def encode_size(size: int) -> bytes:
    return bytes([size]) if size < 0x80 else bytes([size & 0x7F | 0x80]) + encode_size(size >> 7)
