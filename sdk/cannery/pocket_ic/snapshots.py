"""Canister snapshots to and from folders, in the layout that PocketIC and `icp` share."""

import json
from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import Any

from cannery.network.downloaded import PARTS, PIECE_BYTES, Download
from cannery.pocket_ic.errors import Refusal

Order = Callable[..., Any]
"""Calls a management method on the canister, with those further fields."""


def download(order: Order, snapshot_id: bytes, folder: Path) -> None:
    def read(**kind: object) -> bytes:
        reply = order("read_canister_snapshot_data", snapshot_id=snapshot_id, kind=kind)
        return bytes(reply["chunk"])

    metadata = order("read_canister_snapshot_metadata", snapshot_id=snapshot_id)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise Refusal('InvalidCanisterSnapshotDirectory("Snapshot directory is not empty")')
    for part in PARTS:
        if (size := metadata[f"{part}_size"]) or part != "stable_memory":
            with (folder / f"{part}.bin").open("wb") as file:
                for offset in range(0, size, PIECE_BYTES):
                    piece = {"offset": offset, "size": min(PIECE_BYTES, size - offset)}
                    file.write(read(**{part: piece}))
    for chunk in metadata["wasm_chunk_store"]:
        (store := folder / "wasm_chunk_store").mkdir(exist_ok=True)
        (store / f"{chunk['hash'].hex()}.bin").write_bytes(read(wasm_chunk=chunk))
    # Last, so that a folder which has it is whole.
    (folder / "metadata.json").write_text(json.dumps(_as_json(metadata), indent=2))


def _as_json(value: Any) -> Any:
    """As serde writes the replica's types."""
    match value:
        case {"v128": int(number)}:
            places = range(0, number.bit_length(), 32)
            return {"v128": [number >> place & 0xFFFF_FFFF for place in places]}
        case {"taken_from_canister": _} | {"metadata_upload": _}:
            return dict.fromkeys(value)
        case dict() if list(value.values()) == [None]:
            return next(iter(value))
        case dict():
            return {key: _as_json(it) for key, it in value.items()}
        case list() | bytes():
            return [_as_json(it) for it in value]
        case float() if not isfinite(value):
            return None
    return value


def upload(order: Order, replace: bytes | None, folder: Path) -> bytes:
    found = Download(folder)
    made = order("upload_canister_snapshot_metadata", replace_snapshot=replace, **found.description)
    for kind, chunk in found.pieces():
        order("upload_canister_snapshot_data", **made, kind=kind, chunk=chunk)
    return bytes(made["snapshot_id"])
