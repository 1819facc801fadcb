"""The management canister, `aaaaa-aa`. Methods and parameters have the names in `ic.did`.

A reply that is a record of one field is returned as that field.
"""

# mypy: disable-error-code="empty-body"

from collections.abc import Sequence

from cannery.cdk import _system
from cannery.cdk._candid import nat, nat64
from cannery.cdk.management import records
from cannery.cdk.management._outcalls import http_request
from cannery.cdk.management._remote import remote
from cannery.cdk.management.records import (
    EcdsaKeyId,
    HttpHeader,
    HttpResponse,
    SchnorrKeyId,
    Settings,
    TransformArgs,
    VetKdKeyId,
    upgrade,
)
from cannery_emulator.values import Principal

__all__ = [
    "EcdsaKeyId",
    "HttpHeader",
    "HttpResponse",
    "SchnorrKeyId",
    "Settings",
    "TransformArgs",
    "VetKdKeyId",
    "canister_info",
    "canister_metadata",
    "canister_metrics",
    "canister_status",
    "clear_chunk_store",
    "create_canister",
    "delete_canister",
    "delete_canister_snapshot",
    "deposit_cycles",
    "ecdsa_public_key",
    "fetch_canister_logs",
    "http_request",
    "install_chunked_code",
    "install_code",
    "list_canister_snapshots",
    "load_canister_snapshot",
    "provisional_create_canister_with_cycles",
    "provisional_top_up_canister",
    "raw_rand",
    "read_canister_snapshot_data",
    "read_canister_snapshot_metadata",
    "schnorr_public_key",
    "sign_with_ecdsa",
    "sign_with_schnorr",
    "start_canister",
    "stop_canister",
    "stored_chunks",
    "subnet_info",
    "take_canister_snapshot",
    "uninstall_code",
    "update_settings",
    "upgrade",
    "upload_canister_snapshot_data",
    "upload_canister_snapshot_metadata",
    "upload_chunk",
    "vetkd_derive_key",
    "vetkd_public_key",
]


@remote(unwraps="canister_id", versioned=True)
async def create_canister(settings: Settings | None = None, *, cycles: int) -> Principal:
    """The creation fee comes out of `cycles`, and the new canister gets the rest."""


@remote(versioned=True)
async def update_settings(canister_id: Principal, settings: Settings) -> None: ...


@remote(versioned=True)
async def install_code(
    canister_id: Principal,
    wasm_module: bytes,
    arg: bytes = b"DIDL\x00\x00",
    mode: records.InstallMode = "install",
) -> None:
    """`mode` is `"install"`, `"reinstall"` or `upgrade()`."""


@remote(versioned=True)
async def install_chunked_code(
    target_canister: Principal,
    chunk_hashes_list: list[records.ChunkHash],
    wasm_module_hash: bytes,
    arg: bytes = b"DIDL\x00\x00",
    mode: records.InstallMode = "install",
    store_canister: Principal | None = None,
) -> None:
    """For a module too large for one message, such as a Python canister's."""


@remote(versioned=True)
async def uninstall_code(canister_id: Principal) -> None: ...


@remote()
async def start_canister(canister_id: Principal) -> None: ...


@remote()
async def stop_canister(canister_id: Principal) -> None: ...


@remote()
async def delete_canister(canister_id: Principal) -> None: ...


@remote()
async def deposit_cycles(canister_id: Principal, *, cycles: int) -> None: ...


@remote()
async def upload_chunk(canister_id: Principal, chunk: bytes) -> records.ChunkHash: ...


@remote()
async def clear_chunk_store(canister_id: Principal) -> None: ...


@remote()
async def stored_chunks(canister_id: Principal) -> list[records.ChunkHash]: ...


@remote()
async def canister_status(canister_id: Principal) -> records.Status: ...


@remote()
async def canister_metrics(canister_id: Principal) -> records.Metrics: ...


@remote()
async def canister_info(
    canister_id: Principal, num_requested_changes: nat64 | None = None
) -> records.Info: ...


@remote(unwraps="value")
async def canister_metadata(canister_id: Principal, name: str) -> bytes: ...


@remote(unwraps="canister_log_records")
async def fetch_canister_logs(
    canister_id: Principal, *, cycles: int = 0
) -> list[records.LogRecord]: ...


@remote()
async def raw_rand() -> bytes:
    """32 bytes that nobody could predict."""


@remote()
async def subnet_info(subnet_id: Principal) -> records.SubnetInfo: ...


@remote()
async def ecdsa_public_key(
    key_id: EcdsaKeyId, derivation_path: Sequence[bytes] = (), canister_id: Principal | None = None
) -> records.PublicKey:
    """This canister's, unless another is named."""


@remote(unwraps="signature", fee=lambda it: _system.cost_sign_with_ecdsa(it["key_id"].name, 0))
async def sign_with_ecdsa(
    message_hash: bytes, key_id: EcdsaKeyId, derivation_path: Sequence[bytes] = ()
) -> bytes:
    """Signs 32 bytes, and returns r and s. The fee is attached."""


@remote()
async def schnorr_public_key(
    key_id: SchnorrKeyId,
    derivation_path: Sequence[bytes] = (),
    canister_id: Principal | None = None,
) -> records.PublicKey: ...


def _schnorr_fee(key: SchnorrKeyId) -> int:
    return _system.cost_sign_with_schnorr(key.name, int(key.algorithm == "ed25519"))


@remote(unwraps="signature", fee=lambda it: _schnorr_fee(it["key_id"]))
async def sign_with_schnorr(
    message: bytes,
    key_id: SchnorrKeyId,
    derivation_path: Sequence[bytes] = (),
    aux: records.bip341 | None = None,
) -> bytes:
    """The fee is attached. With `aux`, it signs for a Taproot output."""


@remote(unwraps="public_key")
async def vetkd_public_key(
    key_id: VetKdKeyId, context: bytes = b"", canister_id: Principal | None = None
) -> bytes: ...


@remote(unwraps="encrypted_key", fee=lambda it: _system.cost_vetkd_derive_key(it["key_id"].name, 0))
async def vetkd_derive_key(
    input: bytes,  # noqa: A002
    transport_public_key: bytes,
    key_id: VetKdKeyId,
    context: bytes = b"",
) -> bytes:
    """The fee is attached. Only the holder of the transport key's secret can read the result."""


@remote(versioned=True)
async def take_canister_snapshot(
    canister_id: Principal,
    replace_snapshot: bytes | None = None,
    uninstall_code: bool | None = None,
) -> records.Snapshot: ...


@remote(versioned=True)
async def load_canister_snapshot(canister_id: Principal, snapshot_id: bytes) -> None: ...


@remote()
async def list_canister_snapshots(canister_id: Principal) -> list[records.Snapshot]: ...


@remote()
async def delete_canister_snapshot(canister_id: Principal, snapshot_id: bytes) -> None: ...


@remote()
async def read_canister_snapshot_metadata(
    canister_id: Principal, snapshot_id: bytes
) -> records.SnapshotMetadata: ...


@remote(unwraps="chunk")
async def read_canister_snapshot_data(
    canister_id: Principal, snapshot_id: bytes, kind: records.ReadKind
) -> bytes: ...


@remote(unwraps="snapshot_id")
async def upload_canister_snapshot_metadata(
    canister_id: Principal,
    *,
    wasm_module_size: nat64,
    globals: list[records.Global],  # noqa: A002
    wasm_memory_size: nat64,
    stable_memory_size: nat64,
    certified_data: bytes,
    global_timer: records.GlobalTimer | None = None,
    on_low_wasm_memory_hook_status: records.HookStatus | None = None,
    replace_snapshot: bytes | None = None,
) -> bytes: ...


@remote()
async def upload_canister_snapshot_data(
    canister_id: Principal, snapshot_id: bytes, kind: records.UploadKind, chunk: bytes
) -> None: ...


@remote(unwraps="canister_id", versioned=True)
async def provisional_create_canister_with_cycles(
    amount: nat | None = None,
    settings: Settings | None = None,
    specified_id: Principal | None = None,
) -> Principal:
    """Not on mainnet."""


@remote()
async def provisional_top_up_canister(canister_id: Principal, amount: nat) -> None:
    """Not on mainnet."""
