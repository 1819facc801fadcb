"""The bodies of requests. Fields that are not listed are ignored, as PocketIC ignores them."""

from base64 import b64decode, b64encode
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, PlainValidator, ValidationError

from cannery import Principal, Subnet, UsageError
from cannery.pocket_ic.errors import Refusal


def encode(data: bytes | Principal) -> str:
    return b64encode(bytes(data)).decode()


def subnet_id(subnet: Subnet) -> dict[str, str]:
    assert subnet.id
    return {"subnet_id": encode(subnet.id)}


def _decode(text: object) -> bytes:
    if not isinstance(text, str):
        raise ValueError("it should be base64 text")
    return b64decode(text, validate=True)


def _principal(text: object) -> Principal:
    try:
        return Principal.from_bytes(_decode(text))
    except UsageError as error:
        raise ValueError(str(error).rstrip(".")) from None


Bytes = Annotated[bytes, PlainValidator(_decode)]
Id = Annotated[Principal, PlainValidator(_principal)]
Nat16 = Annotated[int, Field(ge=0, lt=2**16)]
Nat64 = Annotated[int, Field(ge=0, lt=2**64)]
Folder = Annotated[str, Field(pattern=r"^[^\x00]+$")]
Flag = Literal["Enabled", "Disabled"]
Effective = (
    Literal["None"]
    | Annotated[dict[Literal["SubnetId", "CanisterId"], Id], Field(min_length=1, max_length=1)]
)


class Time(BaseModel):
    nanos_since_epoch: Nat64


class CanisterId(BaseModel):
    canister_id: Id


class SubnetId(BaseModel):
    subnet_id: Id


class PrincipalId(BaseModel):
    principal_id: Id


class AddCycles(CanisterId):
    amount: Annotated[int, Field(ge=0, lt=2**128)]


class SetStableMemory(CanisterId):
    blob_id: Bytes


class Tick(BaseModel):
    blockmakers: Any = None


class SenderInfo(BaseModel):
    info: Bytes
    signer: Id


class Call(CanisterId):
    sender: Id
    effective_principal: Effective
    method: str
    payload: Bytes
    sender_info: SenderInfo | None = None


class MessageId(BaseModel):
    message_id: Bytes


class IngressStatus(BaseModel):
    raw_message_id: MessageId
    # The JavaScript client sends it bare.
    raw_caller: PrincipalId | Id | None = None


class Header(BaseModel):
    name: str
    value: str


class HttpReply(BaseModel):
    status: Nat16
    headers: list[Header]
    body: Bytes


class HttpReject(BaseModel):
    reject_code: Nat64
    message: str


class Replied(BaseModel):
    reply: HttpReply = Field(alias="CanisterHttpReply")


class Rejected(BaseModel):
    reject: HttpReject = Field(alias="CanisterHttpReject")


class MockHttp(BaseModel):
    subnet_id: SubnetId
    request_id: Nat64
    response: Replied | Rejected
    additional_responses: list[Replied | Rejected]


class SnapshotId(BaseModel):
    snapshot_id: Bytes


class SnapshotTransfer(BaseModel):
    sender: PrincipalId
    canister_id: CanisterId
    snapshot_dir: Folder


class SnapshotDownload(SnapshotTransfer, SnapshotId): ...


class SnapshotUpload(SnapshotTransfer):
    replace_snapshot: SnapshotId | None = None


class Signature(BaseModel):
    msg: Bytes
    sig: Bytes
    pubkey: Bytes
    root_pubkey: Bytes


class AutoProgress(BaseModel):
    artificial_delay_ms: Nat64 | None = None


class GatewayOptions(BaseModel):
    ip_addr: str | None = None
    port: Nat16 | None = None
    domains: list[str] | None = None
    https_config: Any = None
    domain_custom_provider_local_file: Any = None


class Backend(BaseModel):
    instance: Nat64 | None = Field(None, alias="PocketIcInstance")


class GatewayConfig(GatewayOptions):
    forward_to: Backend


class SubnetSpec(BaseModel):
    state_config: Literal["New"] | dict[str, Any]
    instruction_config: Literal["Production", "Benchmarking"]
    cost_schedule: Literal["Normal", "Free"] = "Normal"
    subnet_admins: Any = None


class IcpConfig(BaseModel):
    canister_backtrace: Flag | None = None
    function_name_length_limits: Flag | None = None
    canister_execution_rate_limiting: Flag | None = None


class InitialTime(BaseModel):
    timestamp: Time | None = Field(None, alias="Timestamp")
    auto_progress: AutoProgress | None = Field(None, alias="AutoProgress")


class InstanceConfig(BaseModel):
    subnet_config_set: dict[str, SubnetSpec | list[SubnetSpec] | None]
    http_gateway_config: GatewayOptions | None = None
    state_dir: Folder | None = None
    icp_config: IcpConfig | None = None
    icp_features: dict[str, Any] | None = None
    initial_time: InitialTime | None = None
    bitcoind_addr: Any = None
    dogecoind_addr: Any = None
    mainnet_nns_subnet_id: bool | None = None
    disable_ingress_validation: bool | None = None


Body = TypeVar("Body", bound=BaseModel)


def parse(kind: type[Body], body: bytes) -> Body:
    try:
        return kind.model_validate_json(body or b"{}", strict=True)
    except ValidationError as error:
        # Of the alternatives of a union, the one that got furthest is the one that was meant.
        first = max(error.errors(), key=lambda it: len(it["loc"]))
        place = f" at `{'.'.join(map(str, first['loc']))}`" if first["loc"] else ""
        raise Refusal(f"The request is wrong{place}: {first['msg']}.") from None
