"""Calls every method of the management canister, and checks what it can of each answer."""

from hashlib import sha256

from cannery.cdk import Principal, canister_id, update
from cannery.cdk import management as ic
from cannery.cdk.management import records


@update
async def life(wasm: bytes) -> list[str]:
    """Returns the history of a canister that it creates and deletes."""
    settings = ic.Settings(environment_variables=[records.EnvironmentVariable("A", "b")])
    child = await ic.create_canister(settings, cycles=10**13)
    await ic.install_code(child, wasm)
    await ic.install_code(child, wasm, mode=ic.upgrade())
    viewers = records.allowed_viewers([canister_id()])
    await ic.update_settings(child, ic.Settings(log_visibility=viewers))
    await ic.deposit_cycles(child, cycles=10**13)
    await ic.provisional_top_up_canister(child, 10**13)

    status = await ic.canister_status(child)
    assert status.module_hash == sha256(wasm).digest()
    assert 29 * 10**12 < status.cycles < 30 * 10**12
    assert status.settings.log_visibility == viewers
    assert status.settings.environment_variables == settings.environment_variables
    assert (await ic.canister_metrics(child)).cycles_consumed.instructions > 0
    assert await ic.canister_metadata(child, "motto") == b"onwards"
    assert (await ic.fetch_canister_logs(child, cycles=10**11))[0].content == b"born"

    chunk = await ic.upload_chunk(child, wasm)
    assert await ic.stored_chunks(child) == [chunk]
    await ic.install_chunked_code(child, [chunk], chunk.hash, mode="reinstall")
    await ic.clear_chunk_store(child)
    await ic.uninstall_code(child)

    changes = (await ic.canister_info(child, 20)).recent_changes
    origin = changes[0].origin
    assert isinstance(origin, records.from_canister)
    assert origin.canister_version is not None
    await ic.stop_canister(child)
    await ic.start_canister(child)
    await ic.stop_canister(child)
    await ic.delete_canister(child)
    return [getattr(it.details, "mode", None) or type(it.details).__name__ for it in changes[:4]]


@update
async def copy_snapshot(wasm: bytes) -> bytes:
    """Returns the start of the memory of a canister that was restored from an edited snapshot."""
    child = await ic.provisional_create_canister_with_cycles(10**13)
    await ic.install_code(child, wasm)
    original = await ic.take_canister_snapshot(child)
    about = await ic.read_canister_snapshot_metadata(child, original.id)
    whole = records.Read.wasm_module(0, about.wasm_module_size)
    module = await ic.read_canister_snapshot_data(child, original.id, whole)
    await ic.delete_canister_snapshot(child, original.id)

    copy = await ic.upload_canister_snapshot_metadata(
        child,
        wasm_module_size=about.wasm_module_size,
        globals=[it for it in about.globals if it],
        wasm_memory_size=about.wasm_memory_size,
        stable_memory_size=about.stable_memory_size,
        certified_data=about.certified_data,
    )
    await ic.upload_canister_snapshot_data(child, copy, records.Upload.wasm_module(0), module)
    await ic.upload_canister_snapshot_data(child, copy, records.Upload.wasm_memory(0), b"copy")
    assert [it.id for it in await ic.list_canister_snapshots(child)] == [copy]
    await ic.load_canister_snapshot(child, copy)
    last = await ic.take_canister_snapshot(child, replace_snapshot=copy)
    return await ic.read_canister_snapshot_data(child, last.id, records.Read.wasm_memory(0, 4))


@update
async def about(subnet: Principal) -> tuple[str, bytes]:
    return (await ic.subnet_info(subnet)).replica_version, await ic.raw_rand()
