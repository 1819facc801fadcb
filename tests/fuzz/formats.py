"""The stored formats as docs/storage.md gives them: taken apart, and sealed again."""

import struct

import msgpack
from blake3 import blake3

from fuzz.mutations import Packed

PAGE, CHUNK = 4096, 1 << 20
ARCHIVE = b"cannery checkpoint archive 1\n"


class _Map(dict):
    """It can be another map's key."""

    def __hash__(self):
        return hash(tuple(self))


def digest(data):
    return blake3(data).digest()


def pack(value):
    return msgpack.packb(value, default=bytes)


def unpack(data):
    return msgpack.unpackb(data, use_list=False, strict_map_key=False, object_pairs_hook=_Map)


def unseal(data):
    return unpack(data[data.index(b"\n") + 1 : -32])


def seal(kind, value):
    body = f"cannery {kind} 1\n".encode() + pack(value)
    return body + digest(body)


def open_file(name, data):
    """One of a checkpoint's files, with all that is MessagePack in it laid open."""
    if name == "state":
        outer = unpack(data)
        inner = [key for key in ("state", "conductor") if outer[key]]
        return Packed(outer | {key: Packed(unpack(outer[key]), pack) for key in inner}, pack)
    if name.endswith(".overlay"):
        end = int.from_bytes(data[-4:], "little") * PAGE
        return Packed(unpack(data[end:-4]), lambda index: data[:end] + pack(index) + data[-4:])
    return Packed(unpack(data), pack) if name == "memories" else data


def listing(files):
    """What a manifest says of these."""
    return [
        {
            "name": name,
            "bytes": len(data),
            "chunks": [digest(data[at : at + CHUNK]) for at in range(0, len(data), CHUNK)],
        }
        for name, data in files.items()
    ]


def read_log(data):
    at, payloads = data.index(b"\n") + 1, []
    while at < len(data):
        (length,) = struct.unpack_from("<Q", data, at)
        payloads.append(data[at + 24 : (at := at + 24 + length)])
    return payloads


def write_log(payloads):
    lengths = [struct.pack("<Q", len(it)) for it in payloads]
    records = (
        n + digest(n)[:8] + digest(it)[:8] + it for n, it in zip(lengths, payloads, strict=True)
    )
    return b"cannery log 1\n" + b"".join(records)


def read_archive(data):
    """The cut, and for each subnet its sealed manifest and its files."""
    at = len(ARCHIVE)

    def take(length=None):
        nonlocal at
        length = int.from_bytes(take(8), "little") if length is None else length
        return data[at : (at := at + length)]

    cut, subnets = unseal(take()), []
    for _ in cut["roots"]:
        manifest = take()
        subnets.append(
            (manifest, {it["name"]: take(it["bytes"]) for it in unseal(manifest)["files"]})
        )
    return cut, subnets


def write_archive(cut, subnets):
    def part(data):
        return struct.pack("<Q", len(data)) + data

    rest = (part(manifest) + b"".join(files.values()) for manifest, files in subnets)
    return ARCHIVE + part(seal("cut", cut)) + b"".join(rest)
