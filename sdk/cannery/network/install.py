"""Getting a module into a canister, through the management canister as on mainnet."""

from hashlib import sha256
from typing import TYPE_CHECKING, Any

from cannery.errors import UsageError
from cannery.network.call import Call
from cannery.network.handle import Canister
from cannery.network.reject import Reject
from cannery_emulator.values import Principal, describe, is_whole

if TYPE_CHECKING:
    from cannery.network.client import Client
    from cannery.network.modules import Module

_MAX_BALANCE = 2**128 - 1
_LAST_MAINNET_ID = Principal.from_bytes(bytes.fromhex("00000000ffffffff0101"))
_CHUNK_BYTES = 1 << 20
# A message takes 2 MiB, with room to spare here for its envelope.
_MAX_DIRECT_BYTES = 2_000_000
_RATE_LIMITED = "IC0209"
# An install may run up 300 billion instructions, and a round repays 2 billion.
_MAX_ROUNDS_OF_DEBT = 151


def create(
    client: "Client",
    cycles: int,
    settings: dict[str, Any] | None = None,
    subnet: int | None = None,
    wanted: Principal | None = None,
) -> Principal:
    """As on mainnet, the creation fee comes out of `cycles`."""
    host = client._host_of(wanted) if wanted else None
    place = next((it for it in (subnet, host) if it is not None), 0)
    facts = client._facts[place] if client._facts else {}
    fee = facts.get("creation_fee", 0)
    if not is_whole(cycles, fee, _MAX_BALANCE):
        raise UsageError(
            f"`cycles` is a whole number from {fee:,}, which creating a canister takes, up to "
            f"2**128 - 1, not {describe(cycles)}."
        )
    if wanted and facts:
        if len(bytes(wanted)) != 10 or wanted > _LAST_MAINNET_ID or host is None:
            raise UsageError(f"{wanted} is not an id that a canister can have on mainnet.")
        if client._exists(wanted):
            raise UsageError(f"There is a canister {wanted} already.")
        if host != place:
            client._order("migrate", canister=str(wanted), subnet=place)
    via = Principal(facts["last_canister_id"]) if facts else None
    request = {"amount": cycles - fee, "settings": settings, "specified_id": wanted}
    management = Canister(client, Principal.from_bytes(b""), via=via)
    created = management.provisional_create_canister_with_cycles(request)
    canister: Principal = created["canister_id"]
    return canister


def discard(client: "Client", canister: Principal) -> None:
    client.management.stop_canister({"canister_id": canister})
    client.management.delete_canister({"canister_id": canister})


def upgrade_mode(module: "Module", *, skip_pre_upgrade: bool = False) -> dict[str, Any]:
    persistence = "keep" if module.keeps_heap else None
    flags = {"skip_pre_upgrade": skip_pre_upgrade, "wasm_memory_persistence": persistence}
    return {"upgrade": flags}


def install(
    client: "Client", canister: Principal, module: "Module", arg: bytes, mode: str | dict[str, Any]
) -> Call:
    """`mode` is `"install"`, `"reinstall"` or an `upgrade_mode`."""
    management, wasm = client.management, module.wasm
    request: dict[str, Any]
    if len(wasm) + len(arg) <= _MAX_DIRECT_BYTES:
        request = {"mode": mode, "canister_id": canister, "wasm_module": wasm, "arg": arg}
        return _wait_out_debt(client, "install_code", request)

    # The store's own limit would otherwise be met by chunks left from an interrupted install.
    management.clear_chunk_store({"canister_id": canister})
    try:
        chunks = (wasm[start : start + _CHUNK_BYTES] for start in range(0, len(wasm), _CHUNK_BYTES))
        hashes = [management.upload_chunk({"canister_id": canister, "chunk": it}) for it in chunks]
        request = {"mode": mode, "target_canister": canister, "arg": arg}
        request |= {"chunk_hashes_list": hashes, "wasm_module_hash": sha256(wasm).digest()}
        return _wait_out_debt(client, "install_chunked_code", request)
    finally:
        management.clear_chunk_store({"canister_id": canister})


def _wait_out_debt(client: "Client", method: str, request: dict[str, Any]) -> Call:
    """Mainnet refuses an install until the canister has repaid the last one's instructions."""
    attempts_left = _MAX_ROUNDS_OF_DEBT
    while True:
        call, attempts_left = client.management[method].call(request), attempts_left - 1
        try:
            call.result()
        except Reject as reject:
            if reject.error_code != _RATE_LIMITED or not attempts_left:
                raise
            client._pass_a_round()
        else:
            return call
