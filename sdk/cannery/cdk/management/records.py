"""What the management canister takes and returns. Fields and cases have the names in `ic.did`."""

# ruff: noqa: N801 (a variant's case is named by its class)

from dataclasses import dataclass
from typing import Annotated, Literal

from cannery.cdk._candid import (
    Case,
    Func,
    Method,
    float32,
    float64,
    int32,
    int64,
    nat,
    nat64,
    reserved,
)
from cannery_emulator.values import Principal


class allowed_viewers(Case[list[Principal]]):
    pass


Visibility = Literal["controllers", "public"] | allowed_viewers


@dataclass
class EnvironmentVariable:
    name: str
    value: str


@dataclass(kw_only=True)
class Settings:
    """In a request, `None` leaves a setting as it is."""

    controllers: list[Principal] | None = None
    compute_allocation: nat | None = None
    memory_allocation: nat | None = None
    freezing_threshold: nat | None = None
    reserved_cycles_limit: nat | None = None
    minimum_incoming_canister_call_cycles: nat | None = None
    log_visibility: Visibility | None = None
    log_memory_limit: nat | None = None
    snapshot_visibility: Visibility | None = None
    status_visibility: Visibility | None = None
    wasm_memory_limit: nat | None = None
    wasm_memory_threshold: nat | None = None
    environment_variables: list[EnvironmentVariable] | None = None


@dataclass
class UpgradeOptions:
    skip_pre_upgrade: bool | None = None
    wasm_memory_persistence: Literal["keep", "replace"] | None = None


@dataclass(frozen=True)
class upgrade(Case[UpgradeOptions | None]):
    value: UpgradeOptions | None = None


InstallMode = Literal["install", "reinstall"] | upgrade


@dataclass
class ChunkHash:
    hash: bytes


@dataclass
class MemoryMetrics:
    wasm_memory_size: nat
    stable_memory_size: nat
    global_memory_size: nat
    wasm_binary_size: nat
    custom_sections_size: nat
    canister_history_size: nat
    wasm_chunk_store_size: nat
    snapshots_size: nat


@dataclass
class QueryStats:
    num_calls_total: nat
    num_instructions_total: nat
    request_payload_bytes_total: nat
    response_payload_bytes_total: nat


@dataclass
class Status:
    status: Literal["running", "stopping", "stopped"]
    ready_for_migration: bool
    version: nat64
    settings: Settings
    module_hash: bytes | None
    memory_size: nat
    memory_metrics: MemoryMetrics
    cycles: nat
    reserved_cycles: nat
    idle_cycles_burned_per_day: nat
    query_stats: QueryStats


@dataclass
class CyclesConsumed:
    memory: nat
    compute_allocation: nat
    ingress_induction: nat
    instructions: nat
    request_and_response_transmission: nat
    uninstall: nat
    canister_creation: nat
    http_outcalls: nat
    burned_cycles: nat


@dataclass
class Metrics:
    cycles_consumed: CyclesConsumed


@dataclass
class from_user:
    user_id: Principal


@dataclass
class from_canister:
    canister_id: Principal
    canister_version: nat64 | None


@dataclass
class creation:
    controllers: list[Principal]
    environment_variables_hash: bytes | None


@dataclass
class code_deployment:
    mode: Literal["install", "reinstall", "upgrade"]
    module_hash: bytes


@dataclass
class load_snapshot:
    from_canister_id: Principal | None
    snapshot_id: bytes
    canister_version: nat64
    taken_at_timestamp: nat64


@dataclass
class controllers_change:
    controllers: list[Principal]


Details = creation | code_deployment | load_snapshot | controllers_change


@dataclass
class Change:
    """`details` is `None` for a kind of change that is not listed here."""

    timestamp_nanos: nat64
    canister_version: nat64
    origin: from_user | from_canister
    details: Details | Literal["code_uninstall"] | None


@dataclass
class Info:
    total_num_changes: nat64
    recent_changes: list[Change]
    module_hash: bytes | None
    controllers: list[Principal]


@dataclass
class LogRecord:
    idx: nat64
    timestamp_nanos: nat64
    content: bytes


@dataclass
class SubnetInfo:
    replica_version: str
    registry_version: nat64


@dataclass
class Snapshot:
    id: bytes
    taken_at_timestamp: nat64
    total_size: nat64


class i32(Case[int32]):
    pass


class i64(Case[int64]):
    pass


class f32(Case[float32]):
    pass


class f64(Case[float64]):
    pass


class v128(Case[nat]):
    pass


class active(Case[nat64]):
    pass


class taken_from_canister(Case[reserved]):
    pass


class metadata_upload(Case[reserved]):
    pass


Global = i32 | i64 | f32 | f64 | v128
GlobalTimer = Literal["inactive"] | active
HookStatus = Literal["condition_not_satisfied", "ready", "executed"]


@dataclass
class SnapshotMetadata:
    source: taken_from_canister | metadata_upload | None
    taken_at_timestamp: nat64
    wasm_module_size: nat64
    globals: list[Global | None]
    wasm_memory_size: nat64
    stable_memory_size: nat64
    wasm_chunk_store: list[ChunkHash]
    canister_version: nat64
    certified_data: bytes
    global_timer: GlobalTimer | None
    on_low_wasm_memory_hook_status: HookStatus | None


@dataclass
class _Range:
    offset: nat64
    size: nat64


class Read:
    """The parts of a snapshot that can be read, such as `Read.wasm_memory(offset, size)`."""

    class wasm_module(_Range):
        pass

    class wasm_memory(_Range):
        pass

    class stable_memory(_Range):
        pass

    class wasm_chunk(ChunkHash):
        pass


@dataclass
class _Offset:
    offset: nat64


class Upload:
    """Where uploaded data goes, such as `Upload.wasm_memory(offset)`."""

    class wasm_module(_Offset):
        pass

    class wasm_memory(_Offset):
        pass

    class stable_memory(_Offset):
        pass


ReadKind = Read.wasm_module | Read.wasm_memory | Read.stable_memory | Read.wasm_chunk
UploadKind = Upload.wasm_module | Upload.wasm_memory | Upload.stable_memory | Literal["wasm_chunk"]


HttpMethod = Literal["get", "head", "post", "put", "delete", "patch"]


@dataclass
class HttpHeader:
    name: str
    value: str


@dataclass
class HttpResponse:
    status: nat
    headers: list[HttpHeader]
    body: bytes


@dataclass
class TransformArgs:
    response: HttpResponse
    context: bytes


@dataclass
class Transform:
    function: Annotated[Func, Method([TransformArgs], [HttpResponse], "query")]
    context: bytes


@dataclass(frozen=True)
class EcdsaKeyId:
    name: str
    curve: Literal["secp256k1"] = "secp256k1"


@dataclass(frozen=True)
class SchnorrKeyId:
    name: str
    algorithm: Literal["bip340secp256k1", "ed25519"]


@dataclass(frozen=True)
class VetKdKeyId:
    name: str
    curve: Literal["bls12_381_g2"] = "bls12_381_g2"


@dataclass
class PublicKey:
    public_key: bytes
    chain_code: bytes


@dataclass
class Taproot:
    merkle_root_hash: bytes
    """Empty, for an output with no script."""


class bip341(Case[Taproot]):
    pass
