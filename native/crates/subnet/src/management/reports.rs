//! The methods that only read a canister.

use candid::CandidType;
use cannery_protocol::{ErrorCode, Fee, LogRecord, Message, Principal, Reject};
use ic_management_canister_types::*;

use super::{Command, encode, settings};
use crate::canister::{Canister, Status, archive};
use crate::state::State;

const MAX_LOG_REPLY: usize = 2_000_000;
const LOG_RECORD_OVERHEAD: usize = 40;

pub fn answer(
    command: Command,
    canister: &Canister,
    caller: Principal,
    state: &State,
) -> Result<Vec<u8>, Reject> {
    Ok(match command {
        Command::Status(_) => encode(status(canister, state)),
        Command::Metrics(_) => encode(metrics(canister, state)),
        Command::Info(args) => encode(info(canister, args.num_requested_changes.unwrap_or(0))),
        Command::Metadata(args) => encode(metadata(canister, &args.name, caller)?),
        Command::Logs(args) => encode(logs(canister, args.filter)),
        _ => unreachable!("that method is not a report"),
    })
}

fn module_hash(canister: &Canister) -> Option<Vec<u8>> {
    canister.module().map(|module| module.hash.to_vec())
}

fn status(canister: &Canister, state: &State) -> CanisterStatusResult {
    let (account, memory) = (&canister.account, canister.memory_use());
    let status = match canister.status {
        Status::Running => CanisterStatusType::Running,
        Status::Stopping(_) => CanisterStatusType::Stopping,
        Status::Stopped => CanisterStatusType::Stopped,
    };
    let is_its = |message: &Message| message.sender() == canister.id;
    CanisterStatusResult {
        ready_for_migration: status == CanisterStatusType::Stopped
            && canister.inputs.is_empty()
            && !state.loopback.iter().any(is_its),
        status,
        version: canister.version,
        settings: settings::definite(canister),
        module_hash: module_hash(canister),
        memory_size: account.memory_bytes.into(),
        memory_metrics: MemoryMetrics {
            wasm_memory_size: memory.heap.into(),
            stable_memory_size: memory.stable.into(),
            global_memory_size: memory.globals.into(),
            wasm_binary_size: memory.module.into(),
            custom_sections_size: memory.metadata.into(),
            canister_history_size: memory.history.into(),
            wasm_chunk_store_size: memory.chunks.into(),
            snapshots_size: memory.snapshots.into(),
            log_memory_store_size: memory.log.into(),
        },
        cycles: account.balance.0.into(),
        reserved_cycles: account.reserved.0.into(),
        idle_cycles_burned_per_day: account.idle_burn_per_day(&state.spec.fees).0.into(),
        // As on a subnet where the first epoch of statistics has yet to end.
        query_stats: QueryStats {
            num_calls_total: 0u8.into(),
            num_instructions_total: 0u8.into(),
            request_payload_bytes_total: 0u8.into(),
            response_payload_bytes_total: 0u8.into(),
        },
    }
}

fn metrics(canister: &Canister, state: &State) -> CanisterMetricsResult {
    let spent = |fee: Fee| canister.consumed(fee, &state.spec).0.into();
    CanisterMetricsResult {
        cycles_consumed: CyclesConsumed {
            memory: spent(Fee::Memory),
            compute_allocation: spent(Fee::ComputeAllocation),
            ingress_induction: spent(Fee::Ingress),
            instructions: spent(Fee::Instructions),
            request_and_response_transmission: spent(Fee::Transmission),
            uninstall: spent(Fee::Uninstall),
            canister_creation: spent(Fee::Creation),
            http_outcalls: spent(Fee::Outcall),
            burned_cycles: spent(Fee::Burned),
        },
    }
}

fn info(canister: &Canister, changes: u64) -> impl CandidType {
    #[derive(CandidType)]
    struct Info {
        total_num_changes: u64,
        recent_changes: Vec<archive::Change>,
        module_hash: Option<Vec<u8>>,
        controllers: Vec<Principal>,
    }
    let recent = &canister.history.recent;
    Info {
        total_num_changes: canister.history.total,
        recent_changes: recent
            .range(recent.len().saturating_sub(changes as usize)..)
            .cloned()
            .collect(),
        module_hash: module_hash(canister),
        controllers: canister.settings.controllers.iter().copied().collect(),
    }
}

fn metadata(
    canister: &Canister,
    name: &str,
    caller: Principal,
) -> Result<CanisterMetadataResult, Reject> {
    let has_no = |what: &str| {
        ErrorCode::CanisterRejectedMessage
            .reject(format!("The canister {} has no {what}.", canister.id))
    };
    let module = canister.module();
    let module = module.ok_or_else(|| has_no("Wasm module and hence no metadata is available"))?;
    let section = (module.metadata.get(name))
        .filter(|section| section.public || canister.settings.is_controller(caller))
        .ok_or_else(|| has_no(&format!("metadata section with the name {name}")))?;
    Ok(CanisterMetadataResult { value: section.content.to_vec() })
}

/// The newest records that fit a reply, or with a filter, the oldest that match.
fn logs(canister: &Canister, filter: Option<CanisterLogFilter>) -> FetchCanisterLogsResult {
    let mut bytes = 0;
    let fits = |record: &&LogRecord| {
        bytes += LOG_RECORD_OVERHEAD + record.content.len();
        bytes <= MAX_LOG_REPLY
    };
    let all = canister.log.records();
    let mut records: Vec<&LogRecord> = match filter {
        None => all.rev().take_while(fits).collect(),
        Some(CanisterLogFilter::ByIdx { start, end }) => {
            all.filter(|record| (start..end).contains(&record.index)).take_while(fits).collect()
        }
        Some(CanisterLogFilter::ByTimestampNanos { start, end }) => {
            all.filter(|record| (start..end).contains(&record.time.0)).take_while(fits).collect()
        }
    };
    records.sort_by_key(|record| record.index);
    let convert = |record: &LogRecord| CanisterLogRecord {
        idx: record.index,
        timestamp_nanos: record.time.0,
        content: record.content.to_vec(),
    };
    FetchCanisterLogsResult { canister_log_records: records.into_iter().map(convert).collect() }
}
