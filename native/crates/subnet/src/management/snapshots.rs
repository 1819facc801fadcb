//! Canister snapshots: taking and loading them, and moving them in and out a piece at a time.

use std::mem::discriminant;
use std::sync::Arc;

use candid::Reserved;
use cannery_engine::{Global, Memory, WasmState};
use cannery_protocol::{
    ErrorCode, MAX_CERTIFIED_DATA, MAX_GLOBALS, MAX_MODULE_BYTES, MAX_STABLE_MEMORY,
    MAX_WASM64_HEAP, Principal, Reject, Time, Usage, WASM_PAGE,
};
use ic_management_canister_types::{self as api, *};

use super::operation::Operation;
use super::{chunks, install, lifecycle};
use crate::canister::archive::{CHUNK_BYTES, Snapshot, Timer};
use crate::canister::{Canister, Code, LowMemory};
use crate::state::State;

const MAX_SNAPSHOTS: usize = 10;
const MAX_SLICE: u64 = 2_000_000;
/// In instructions, on top of one for each byte.
const WRITE_BASE: u64 = 2_000_000_000;
const READ_BASE: u64 = 5_000_000;

/// A snapshot's id is its number in its canister, then that canister's id.
fn id_of(canister: Principal, number: u64) -> Vec<u8> {
    [&number.to_be_bytes(), canister.as_slice()].concat()
}

fn parse_id(id: &[u8]) -> Result<(u64, Principal), Reject> {
    let parsed = id.split_first_chunk().and_then(|(number, owner)| {
        Some((u64::from_be_bytes(*number), Principal::try_from_slice(owner).ok()?))
    });
    parsed.ok_or_else(|| invalid(format!("Invalid snapshot ID: it has {} bytes.", id.len())))
}

fn find<'a>(canister: &'a Canister, id: &[u8]) -> Result<(u64, &'a Snapshot), Reject> {
    let (number, owner) = parse_id(id)?;
    let snapshot = canister.snapshots.get(&number).filter(|_| owner == canister.id);
    Ok((number, snapshot.ok_or_else(|| not_found(id, canister.id))?))
}

fn not_found(id: &[u8], canister: Principal) -> Reject {
    let id = hex::encode(id);
    ErrorCode::CanisterSnapshotNotFound
        .reject(format!("Could not find the snapshot ID {id} for canister {canister}."))
}

fn invalid(text: impl Into<String>) -> Reject {
    ErrorCode::InvalidManagementPayload.reject(text)
}

fn refused(text: String) -> Reject {
    ErrorCode::CanisterRejectedMessage.reject(text)
}

fn describe(canister: Principal, number: u64, snapshot: &Snapshot) -> api::Snapshot {
    let (taken_at_timestamp, total_size) = (snapshot.taken_at.0, snapshot.bytes());
    api::Snapshot { id: id_of(canister, number), taken_at_timestamp, total_size }
}

fn source(snapshot: &Snapshot) -> SnapshotSource {
    match snapshot.uploaded {
        true => SnapshotSource::MetadataUpload(Reserved),
        false => SnapshotSource::TakenFromCanister(Reserved),
    }
}

/// Frees the place that a new snapshot will take.
fn make_room(
    replace: Option<Vec<u8>>,
    canister: &mut Canister,
    op: &Operation,
) -> Result<(), Reject> {
    if let Some(id) = replace {
        let (number, _) = find(canister, &id)?;
        Arc::make_mut(&mut canister.snapshots).remove(&number);
    } else if canister.snapshots.len() >= MAX_SNAPSHOTS {
        return Err(refused(format!(
            "Canister {} has reached the maximum number of snapshots allowed: {MAX_SNAPSHOTS}.",
            canister.id
        )));
    }
    op.check_heap_debt(canister)
}

fn store(
    snapshot: Snapshot,
    canister: &mut Canister,
    op: &mut Operation,
) -> Result<api::Snapshot, Reject> {
    op.final_work(canister, WRITE_BASE + snapshot.bytes())?;
    let description = describe(canister.id, canister.next_snapshot, &snapshot);
    Arc::make_mut(&mut canister.snapshots).insert(canister.next_snapshot, snapshot);
    canister.next_snapshot += 1;
    Ok(description)
}

pub fn take(
    args: TakeCanisterSnapshotArgs,
    canister: &mut Canister,
    op: &mut Operation,
) -> Result<api::Snapshot, Reject> {
    make_room(args.replace_snapshot, canister, op)?;
    let empty =
        || refused(format!("Failed to create snapshot for empty canister {}:", canister.id));
    let code = canister.code.as_ref().ok_or_else(empty)?;
    let mut module = Memory { bytes: code.module.bytes.len() as u64, ..Memory::default() };
    module.pages.write(0, &code.module.bytes);
    let snapshot = Snapshot {
        taken_at: op.scope.time,
        version: canister.version,
        module,
        state: code.state.clone(),
        chunks: canister.chunks.clone(),
        certified_data: canister.certified_data.clone(),
        timer: Some(Timer { at: canister.timer }),
        low_memory: Some(canister.low_memory),
        uploaded: false,
        writable: false,
    };
    let description = store(snapshot, canister, op)?;
    match args.uninstall_code {
        Some(true) => lifecycle::uninstall(canister, op)?,
        _ => op.settle_memory(canister)?,
    }
    Ok(description)
}

pub fn list(canister: &Canister) -> Vec<api::Snapshot> {
    canister.snapshots.iter().map(|(number, it)| describe(canister.id, *number, it)).collect()
}

pub fn delete(
    args: DeleteCanisterSnapshotArgs,
    canister: &mut Canister,
    op: &mut Operation,
) -> Result<(), Reject> {
    let (number, _) = find(canister, &args.snapshot_id)?;
    Arc::make_mut(&mut canister.snapshots).remove(&number);
    op.settle_memory(canister)
}

impl State {
    pub(super) fn load_snapshot(
        &mut self,
        LoadCanisterSnapshotArgs { snapshot_id: id, .. }: LoadCanisterSnapshotArgs,
        canister: &mut Canister,
        op: &mut Operation,
    ) -> Result<(), Reject> {
        let (number, owner_id) = parse_id(&id)?;
        let owner = self.canisters.get(&owner_id).ok_or_else(|| not_found(&id, owner_id))?;
        op.check_heap_debt(canister)?;
        let snapshot = find(owner, &id)?.1.clone();
        if !owner.settings.is_controller(op.caller()) {
            return Err(refused(format!(
                "Only a controller of the canister that snapshot {} belongs to can load it on \
                 canister {}. Sender: {}.",
                hex::encode(&id),
                canister.id,
                op.caller()
            )));
        }

        let bytes = read(&snapshot.module, 0, snapshot.module.bytes)?;
        let (compiling, module) =
            install::compile(bytes.into(), op.engine, &self.management.compiled);
        op.work_for(canister, compiling, Usage::without_wasm(compiling, false, None))?;
        canister.install_debt.add(compiling, self.height, self.spec.limits.install_rate);
        let module = module.map_err(|error| error.into_reject(canister.id))?;
        let globals =
            own_globals(&snapshot.state.globals, &module.initial.globals).ok_or_else(|| {
                invalid(
                    "Wasm exported globals of canister module and snapshot metadata do not match.",
                )
            })?;
        op.final_work(canister, WRITE_BASE + snapshot.bytes())?;

        let state = WasmState {
            heap: module.adopt_heap(&snapshot.state.heap),
            globals: globals.into(),
            ..snapshot.state.clone()
        };
        canister.code = Some(Code { module, state, installed_at: self.time });
        canister.chunks = snapshot.chunks.clone();
        canister.certified_data = snapshot.certified_data.clone();
        if snapshot.uploaded {
            restore_tasks(&snapshot, canister)?;
        }
        canister.version += 1;
        let record = LoadSnapshotRecord {
            from_canister_id: (owner_id != canister.id).then_some(owner_id),
            snapshot_id: id,
            canister_version: snapshot.version,
            taken_at_timestamp: snapshot.taken_at.0,
            source: source(&snapshot),
        };
        op.record_change(canister, ChangeDetails::LoadSnapshot(record));
        op.settle_memory(canister)?;

        let seal = |owner: &mut Canister| {
            Arc::make_mut(&mut owner.snapshots).entry(number).and_modify(|it| it.writable = false);
        };
        match owner_id == canister.id {
            true => seal(canister),
            false => drop(self.update(owner_id, op.scope, |owner, _| seal(owner))),
        }
        Ok(())
    }
}

/// A snapshot from mainnet also lists the replica's own counters, after the module's globals.
fn own_globals<'a>(listed: &'a [Global], declared: &[Global]) -> Option<&'a [Global]> {
    let (own, injected) = listed.split_at_checked(declared.len())?;
    let fits = own.iter().map(discriminant).eq(declared.iter().map(discriminant));
    (fits && matches!(injected, [] | [Global::I64(_)] | [Global::I64(_), Global::I64(_)]))
        .then_some(own)
}

/// Only an uploaded snapshot brings its timer and the state of its hook.
fn restore_tasks(snapshot: &Snapshot, canister: &mut Canister) -> Result<(), Reject> {
    canister.timer = snapshot.timer.map_or(canister.timer, |timer| timer.at);
    let Some(status) = snapshot.low_memory else { return Ok(()) };
    let is_low = canister.memory_is_low();
    if is_low == (status == LowMemory::NotLow) {
        return Err(invalid(format!(
            "Hook status ({:?}) of uploaded snapshot is inconsistent with the canister's state \
             (hook condition satisfied: {is_low}).",
            Some(hook_status(status))
        )));
    }
    canister.low_memory = status;
    Ok(())
}

fn hook_status(status: LowMemory) -> OnLowWasmMemoryHookStatus {
    match status {
        LowMemory::NotLow => OnLowWasmMemoryHookStatus::ConditionNotSatisfied,
        LowMemory::Due => OnLowWasmMemoryHookStatus::Ready,
        LowMemory::Handled => OnLowWasmMemoryHookStatus::Executed,
    }
}

pub fn read_metadata(
    args: ReadCanisterSnapshotMetadataArgs,
    canister: &Canister,
) -> Result<ReadCanisterSnapshotMetadataResult, Reject> {
    let (_, snapshot) = find(canister, &args.snapshot_id)?;
    let global = |global: &Global| match *global {
        Global::I32(value) => SnapshotMetadataGlobal::I32(value),
        Global::I64(value) => SnapshotMetadataGlobal::I64(value),
        Global::F32(bits) => SnapshotMetadataGlobal::F32(f32::from_bits(bits)),
        Global::F64(bits) => SnapshotMetadataGlobal::F64(f64::from_bits(bits)),
        Global::V128(bits) => SnapshotMetadataGlobal::V128(bits.into()),
    };
    let timer =
        |timer: Timer| timer.at.map_or(CanisterTimer::Inactive, |at| CanisterTimer::Active(at.0));
    Ok(ReadCanisterSnapshotMetadataResult {
        source: Some(source(snapshot)),
        taken_at_timestamp: snapshot.taken_at.0,
        wasm_module_size: snapshot.module.bytes,
        globals: snapshot.state.globals.iter().map(global).map(Some).collect(),
        wasm_memory_size: snapshot.state.heap.bytes,
        stable_memory_size: snapshot.state.stable.bytes,
        wasm_chunk_store: chunks::hashes(&snapshot.chunks),
        canister_version: snapshot.version,
        certified_data: snapshot.certified_data.to_vec(),
        global_timer: snapshot.timer.map(timer),
        on_low_wasm_memory_hook_status: snapshot.low_memory.map(hook_status),
    })
}

pub fn read_data(
    args: ReadCanisterSnapshotDataArgs,
    canister: &mut Canister,
    op: &mut Operation,
) -> Result<ReadCanisterSnapshotDataResult, Reject> {
    let snapshot = find(canister, &args.snapshot_id)?.1.clone();
    let (memory, offset, size) = match args.kind {
        SnapshotDataKind::WasmModule { offset, size } => (&snapshot.module, offset, size),
        SnapshotDataKind::WasmMemory { offset, size } => (&snapshot.state.heap, offset, size),
        SnapshotDataKind::StableMemory { offset, size } => (&snapshot.state.stable, offset, size),
        SnapshotDataKind::WasmChunk { hash } => {
            op.work(canister, READ_BASE + CHUNK_BYTES)?;
            let chunk = snapshot.chunks.get(hash.as_slice());
            let missing = || chunks::error(format!("WasmChunkHash {hash:02x?} not found."));
            return Ok(ReadCanisterSnapshotDataResult {
                chunk: chunk.ok_or_else(missing)?.to_vec(),
            });
        }
    };
    check_slice(size)?;
    op.work(canister, READ_BASE + size)?;
    Ok(ReadCanisterSnapshotDataResult { chunk: read(memory, offset, size)? })
}

pub fn upload_metadata(
    args: UploadCanisterSnapshotMetadataArgs,
    canister: &mut Canister,
    op: &mut Operation,
) -> Result<UploadCanisterSnapshotMetadataResult, Reject> {
    let (module, heap, stable) =
        (args.wasm_module_size, args.wasm_memory_size, args.stable_memory_size);
    let problems = [
        (module == 0, "WasmModuleEmpty"),
        (module > MAX_MODULE_BYTES, "WasmModuleTooLarge"),
        (heap % WASM_PAGE != 0, "WasmMemoryNotPageAligned"),
        (heap > MAX_WASM64_HEAP, "WasmMemoryTooLarge"),
        (stable % WASM_PAGE != 0, "StableMemoryNotPageAligned"),
        (stable > MAX_STABLE_MEMORY, "StableMemoryTooLarge"),
        (args.globals.len() > MAX_GLOBALS, "ExportedGlobalsTooLarge"),
        (args.certified_data.len() > MAX_CERTIFIED_DATA, "CertifiedDataTooLarge"),
    ];
    if let Some((_, problem)) = problems.into_iter().find(|(holds, _)| *holds) {
        return Err(invalid(format!("Snapshot Metadata contains invalid data: {problem}")));
    }
    let global = |global| match global {
        SnapshotMetadataGlobal::I32(value) => Ok(Global::I32(value)),
        SnapshotMetadataGlobal::I64(value) => Ok(Global::I64(value)),
        SnapshotMetadataGlobal::F32(value) => Ok(Global::F32(value.to_bits())),
        SnapshotMetadataGlobal::F64(value) => Ok(Global::F64(value.to_bits())),
        SnapshotMetadataGlobal::V128(value) => (value.0.try_into().map(Global::V128))
            .map_err(|_| invalid("Error decoding candid: a v128 global has over 128 bits")),
    };
    let zeros = |bytes| Memory { bytes, ..Memory::default() };
    let globals = args.globals.into_iter().map(global).collect::<Result<_, _>>()?;
    let snapshot = Snapshot {
        taken_at: op.scope.time,
        version: canister.version,
        module: zeros(module),
        state: WasmState { heap: zeros(heap), stable: zeros(stable), globals },
        chunks: Default::default(),
        certified_data: args.certified_data.into(),
        timer: args.global_timer.map(|timer| match timer {
            CanisterTimer::Active(time) => Timer { at: Some(Time(time)) },
            CanisterTimer::Inactive => Timer { at: None },
        }),
        low_memory: args.on_low_wasm_memory_hook_status.map(|status| match status {
            OnLowWasmMemoryHookStatus::ConditionNotSatisfied => LowMemory::NotLow,
            OnLowWasmMemoryHookStatus::Ready => LowMemory::Due,
            OnLowWasmMemoryHookStatus::Executed => LowMemory::Handled,
        }),
        uploaded: true,
        writable: true,
    };
    make_room(args.replace_snapshot, canister, op)?;
    let snapshot_id = store(snapshot, canister, op)?.id;
    op.settle_memory(canister)?;
    Ok(UploadCanisterSnapshotMetadataResult { snapshot_id })
}

pub fn upload_data(
    args: UploadCanisterSnapshotDataArgs,
    canister: &mut Canister,
    op: &mut Operation,
) -> Result<(), Reject> {
    let (number, snapshot) = find(canister, &args.snapshot_id)?;
    if !snapshot.writable {
        return Err(ErrorCode::CanisterSnapshotImmutable
            .reject("Only canister snapshots created by metadata upload can be mutated."));
    }
    let (mut snapshot, size) = (snapshot.clone(), args.chunk.len() as u64);
    op.check_heap_debt(canister)?;
    let target = match args.kind {
        SnapshotDataOffset::WasmModule { offset } => Some((&mut snapshot.module, offset)),
        SnapshotDataOffset::WasmMemory { offset } => Some((&mut snapshot.state.heap, offset)),
        SnapshotDataOffset::StableMemory { offset } => Some((&mut snapshot.state.stable, offset)),
        SnapshotDataOffset::WasmChunk => None,
    };
    if let Some((memory, offset)) = target {
        op.work(canister, WRITE_BASE + size)?;
        check_bounds(memory, offset, size)?;
        memory.pages.write(offset, &args.chunk);
    } else {
        op.work(canister, chunks::UPLOAD_INSTRUCTIONS)?;
        chunks::insert(&mut snapshot.chunks, args.chunk)?;
    }
    Arc::make_mut(&mut canister.snapshots).insert(number, snapshot);
    canister.add_heap_delta(size, &mut op.draft);
    op.settle_memory(canister)
}

fn check_slice(size: u64) -> Result<(), Reject> {
    match size > MAX_SLICE {
        true => Err(invalid(format!("Requested slice too large: {size} > {MAX_SLICE}"))),
        false => Ok(()),
    }
}

fn check_bounds(memory: &Memory, offset: u64, size: u64) -> Result<(), Reject> {
    if offset.saturating_add(size) > memory.bytes {
        return Err(invalid(format!(
            "Invalid subslice into wasm module / main memory / stable memory: offset: {offset}, \
             size: {size}"
        )));
    }
    Ok(())
}

fn read(memory: &Memory, offset: u64, size: u64) -> Result<Vec<u8>, Reject> {
    check_bounds(memory, offset, size)?;
    let mut bytes = vec![0; size as usize];
    memory.pages.read(offset, &mut bytes);
    Ok(bytes)
}
