"""Getting a module into a canister, through the management canister as on mainnet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
_RATE_LIMITED = "IC0209", "IC0210"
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
    fee = int(facts.get("creation_fee", 0))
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
    with staged(client, canister, module, arg) as install_as:
        return install_as(mode)


@contextmanager
def staged(
    client: "Client",
    canister: Principal,
    module: "Module",
    arg: bytes,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Iterator[Callable[[str | dict[str, Any]], Call]]:
    """Uploads a module that is too large for one message, and gives the function that installs it.

    After an interruption the chunks stay, and the next attempt sends only those that are missing.
    """
    wasm = module.wasm
    request: dict[str, Any]
    if len(wasm) + len(arg) <= _MAX_DIRECT_BYTES:
        request = {"canister_id": canister, "wasm_module": wasm, "arg": arg}
        yield lambda mode: wait_out_debt(client, "install_code", request | {"mode": mode})
        return

    management, target, chunks = client.management, {"canister_id": canister}, _chunks(wasm)
    stored = {it["hash"] for it in management.stored_chunks(target)}
    if not stored <= {digest for digest, _ in chunks}:  # others would count against the limit
        management.clear_chunk_store(target)
        stored.clear()
    try:
        for done, (digest, chunk) in enumerate(chunks, start=1):
            if digest not in stored:
                stored.add(management.upload_chunk({**target, "chunk": chunk})["hash"])
            progress(done, len(chunks))
        request = {
            "target_canister": canister,
            "arg": arg,
            "wasm_module_hash": sha256(wasm).digest(),
        }
        request["chunk_hashes_list"] = [{"hash": digest} for digest, _ in chunks]
        yield lambda mode: wait_out_debt(client, "install_chunked_code", request | {"mode": mode})
    except Reject:
        management.clear_chunk_store(target)
        raise
    management.clear_chunk_store(target)


def clear_leftovers(client: "Client", canister: Principal, module: "Module") -> None:
    """Stops the rent for the chunks of an installed module, if the store holds just those."""
    stored = {it["hash"] for it in client.management.stored_chunks({"canister_id": canister})}
    if stored == {digest for digest, _ in _chunks(module.wasm)}:
        client.management.clear_chunk_store({"canister_id": canister})


def _chunks(wasm: bytes) -> list[tuple[bytes, bytes]]:
    chunks = (wasm[start : start + _CHUNK_BYTES] for start in range(0, len(wasm), _CHUNK_BYTES))
    return [(sha256(it).digest(), it) for it in chunks]


def wait_out_debt(client: "Client", method: str, request: dict[str, Any]) -> Call:
    """Mainnet refuses an install, or a write to a snapshot, until the last ones are repaid."""
    attempts_left = _MAX_ROUNDS_OF_DEBT
    while True:
        call, attempts_left = client.management[method].call(request), attempts_left - 1
        try:
            call.result()
        except Reject as reject:
            if reject.error_code not in _RATE_LIMITED or not attempts_left:
                raise
            client._pass_a_round()
        else:
            return call
