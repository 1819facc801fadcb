"""Makes a canister of the folder that `icp canister snapshot download` writes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from hashlib import sha256
from math import nan
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from cannery.candid import CandidSource, about, load, management
from cannery.errors import ProjectError, UsageError
from cannery.files import check_path, read_bytes, shown
from cannery.network import install
from cannery.network.handle import Canister
from cannery_emulator.values import Principal

if TYPE_CHECKING:
    from cannery.network.local import Network

PARTS = "wasm_module", "wasm_memory", "stable_memory"
_NOT_UPLOADED = {"taken_at_timestamp", "wasm_chunk_store"}
PIECE_BYTES = 30 << 16  # whole pages, and within a message's 2 MiB
_ZEROS = bytes(PIECE_BYTES)
_RESUME = "Finish the download with `icp canister snapshot download --resume`."

Count = Annotated[int, Field(ge=0, lt=2**63)]
Blob = list[Annotated[int, Field(ge=0, le=255)]]


def _global(written: Any) -> Any:
    """JSON has `null` for a float that is not finite, and a large number as its 32-bit digits."""
    match written:
        case {"f32": None} | {"f64": None}:
            return dict.fromkeys(written, nan)
        case {"v128": list(digits)} if all(isinstance(it, int) for it in digits):
            return {"v128": sum(digit << 32 * place for place, digit in enumerate(digits))}
    return written


class _Chunk(BaseModel):
    hash: Blob


class _Metadata(BaseModel):
    taken_at_timestamp: Count
    wasm_module_size: Count
    wasm_memory_size: Count
    stable_memory_size: Count
    globals: list[Annotated[dict[str, int | float], BeforeValidator(_global)]]
    certified_data: Blob
    wasm_chunk_store: list[_Chunk]
    global_timer: Literal["inactive"] | dict[Literal["active"], int] | None = None
    on_low_wasm_memory_hook_status: str | None = None


class Download:
    """Whatever can be found wrong with it is, before the network is touched."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.metadata = self._read_metadata()
        self.description = self.metadata.model_dump(exclude=_NOT_UPLOADED)
        with about(shown(path / "metadata.json")):
            request = {**self.description, "canister_id": Principal.anonymous()}
            management().method("upload_canister_snapshot_metadata").encode((request,))
        if (path / ".download_progress.json").exists():
            raise UsageError(f"The snapshot in {shown(path)} is not whole. {_RESUME}")
        for part in PARTS:
            file, size = path / f"{part}.bin", getattr(self.metadata, f"{part}_size")
            if (found := file.stat().st_size if file.is_file() else 0) != size:
                raise UsageError(f"{shown(file)} has {found:,} of {size:,} bytes. {_RESUME}")
        self._chunks = [self._read_chunk(bytes(it.hash)) for it in self.metadata.wasm_chunk_store]

    def pieces(self) -> Iterator[tuple[object, bytes]]:
        """Where each goes, and its bytes. A snapshot starts as zeros, so those are left out."""
        for part in PARTS:
            if size := getattr(self.metadata, f"{part}_size"):
                with (self._path / f"{part}.bin").open("rb") as file:
                    for offset in range(0, size, PIECE_BYTES):
                        if not _ZEROS.startswith(piece := file.read(PIECE_BYTES)):
                            yield {part: {"offset": offset}}, piece
        yield from (("wasm_chunk", chunk) for chunk in self._chunks)

    def _read_metadata(self) -> _Metadata:
        file = self._path / "metadata.json"
        try:
            return _Metadata.model_validate_json(read_bytes(file))
        except ProjectError as error:
            advice = "Name a folder that `icp canister snapshot download` wrote."
            raise UsageError(f"{error} {advice}") from None
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise UsageError(
                ": ".join(filter(None, [shown(file), place, problem["msg"]]))
            ) from None

    def _read_chunk(self, digest: bytes) -> bytes:
        file = self._path / "wasm_chunk_store" / f"{digest.hex()}.bin"
        with suppress(ProjectError):
            if sha256(chunk := read_bytes(file)).digest() == digest:
                return chunk
        raise UsageError(f"{shown(file)} is missing or damaged. Download the snapshot again.")


def fill(
    net: "Network",
    path: str | PathLike[str],
    candid: CandidSource | None,
    new_canister: AbstractContextManager[Principal],
) -> Canister:
    check_path(path, "`folder`")
    folder = Download(Path(path))
    interface = None if candid is None else load(candid)

    with new_canister as canister:

        def order(method: str, **fields: object) -> Any:
            return install.wait_out_debt(net, method, {"canister_id": canister, **fields}).result()

        description = folder.description
        # A hook's status is refused unless the settings explain it, and a snapshot has none.
        if not order("canister_status")["settings"]["wasm_memory_threshold"]:
            description = {**description, "on_low_wasm_memory_hook_status": None}
        snapshot = order("upload_canister_snapshot_metadata", **description)
        for kind, chunk in folder.pieces():
            order("upload_canister_snapshot_data", **snapshot, kind=kind, chunk=chunk)
        # The canister must not find that time has gone backwards.
        if (behind := folder.metadata.taken_at_timestamp - net.time_ns) > 0:
            net._core.jump(behind)
        order("load_canister_snapshot", **snapshot)
        order("delete_canister_snapshot", **snapshot)
    net._remember(canister, interface)
    return Canister(net, canister)
