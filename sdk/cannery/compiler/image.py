"""Writes a canister's module: the interpreter's code, with other memory and other export names."""

import re
from collections.abc import Iterator

from cannery.build.wasm import HEADER_SIZE, encode_size, sections, sized
from cannery.compiler.runtime import PAGE_SIZE, STACK_SIZE

ENTRY_POINTS = 512

_CUSTOM, _MEMORY, _EXPORT, _DATA, _DATA_COUNT = 0, 5, 7, 11, 12
_ENTRY_PREFIX = b"entry "
_GAP = bytes(256)  # shorter runs of zeros would make for too many segments
_ZEROS = re.compile(rb"\0*")


def write_module(interpreter: bytes, memory: bytes, entry_names: list[str]) -> bytes:
    """Only the sections that the emulator's cache of compiled code ignores are changed."""
    parts = [interpreter[:HEADER_SIZE]]
    for _, section in sections(interpreter):
        if section[0] == _MEMORY:
            parts.append(_section(_MEMORY, [b"\0" + encode_size(len(memory) // PAGE_SIZE)]))
        elif section[0] == _EXPORT:
            parts.append(_section(_EXPORT, list(_renamed_exports(section, entry_names))))
        elif section[0] == _DATA:
            parts.append(_section(_DATA, list(_data_segments(memory))))
        elif section[0] not in (_CUSTOM, _DATA_COUNT):
            parts.append(section)
    return b"".join(parts)


def _renamed_exports(section: bytes, entry_names: list[str]) -> Iterator[bytes]:
    offset = _after_number(section, sized(section, 1)[0])
    while offset < len(section):
        start, end = sized(section, offset)
        name, offset = section[start:end], _after_number(section, end + 1)
        if name.startswith(_ENTRY_PREFIX):
            index = int(name.removeprefix(_ENTRY_PREFIX), 8)
            name = entry_names[index].encode() if index < len(entry_names) else name
        yield encode_size(len(name)) + name + section[end:offset]


def _data_segments(memory: bytes) -> Iterator[bytes]:
    end = STACK_SIZE  # nothing on the stack outlives a call
    while (zeros := _ZEROS.match(memory, end)) and (start := zeros.end()) < len(memory):
        end = memory.find(_GAP, start)
        end = len(memory) if end < 0 else end
        yield b"\0" + _address(start) + encode_size(end - start) + memory[start:end]


def _address(value: int) -> bytes:
    """An `i32.const` expression. Its number is signed, so the top bit of seven must be clear."""
    number = encode_size(value)
    if number[-1] & 0x40:
        number = number[:-1] + bytes([number[-1] | 0x80, 0])
    return b"\x41" + number + b"\x0b"


def _after_number(data: bytes, offset: int) -> int:
    while data[offset] & 0x80:
        offset += 1
    return offset + 1


def _section(kind: int, items: list[bytes]) -> bytes:
    payload = b"".join([encode_size(len(items)), *items])
    return bytes([kind]) + encode_size(len(payload)) + payload
