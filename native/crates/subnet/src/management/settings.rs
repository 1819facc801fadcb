//! Checks and applies canister settings, in the replica's order.

use std::collections::BTreeMap;
use std::sync::Arc;

use candid::Nat;
use cannery_protocol::{
    Account, CORES, Cycles, ErrorCode, GIB, KIB, MAX_VARIABLE_BYTES, MIB, Principal, Reject,
    ReservationError, Settings, Visibility,
};
use ic_management_canister_types::{
    CanisterSettings, ChangeDetails, ControllersChangeRecord, DefiniteCanisterSettings,
    EnvironmentVariable, LogVisibility, SnapshotVisibility, StatusVisibility,
};

use super::operation::{Operation, take_room};
use crate::canister::Canister;

pub const MAX_PRINCIPALS: usize = 10;
const MAX_VARIABLES: usize = 32;
const MAX_HEAP_SETTING: u128 = 1 << 48;
const LOG_CAPACITIES: (u64, u64) = (4 * KIB, 2 * MIB);
const LOG_RESIZE_PER_BYTE: u64 = 32;
/// All but one core can be allocated, and of that, half.
const COMPUTE_CAPACITY: u64 = (CORES as u64 - 1) * 100 / 2;

pub fn defaults(controller: Principal) -> (Account, Settings) {
    let account = Account {
        reserved_limit: Cycles(5_000_000_000_000),
        freezing_seconds: 30 * 86_400,
        ..Account::default()
    };
    let settings = Settings {
        controllers: [controller].into(),
        log_capacity: LOG_CAPACITIES.0,
        heap_limit: 3 * GIB,
        ..Settings::default()
    };
    (account, settings)
}

pub fn update(
    new: CanisterSettings,
    canister: &mut Canister,
    compute_in_use: u64,
    op: &mut Operation,
) -> Result<(), Reject> {
    let changes_controllers = new.controllers.is_some();
    apply(new, canister, compute_in_use, op)?;
    canister.version += 1;
    if changes_controllers {
        let controllers = canister.settings.controllers.iter().copied().collect();
        op.record_change(
            canister,
            ChangeDetails::ControllersChange(ControllersChangeRecord { controllers }),
        );
    }
    op.settle_memory(canister)
}

/// The three visibilities are three types with the same cases.
macro_rules! visibility {
    ($Type:ident, from $value:expr) => {
        match $value {
            $Type::Controllers => Visibility::Controllers,
            $Type::Public => Visibility::Public,
            $Type::AllowedViewers(viewers) => Visibility::Viewers(at_most_ten(viewers)?),
        }
    };
    ($Type:ident, to $value:expr) => {
        match $value {
            Visibility::Controllers => $Type::Controllers,
            Visibility::Public => $Type::Public,
            Visibility::Viewers(viewers) => $Type::AllowedViewers(viewers.clone()),
        }
    };
}

pub fn apply(
    new: CanisterSettings,
    canister: &mut Canister,
    compute_in_use: u64,
    op: &mut Operation,
) -> Result<(), Reject> {
    const U64: (u128, &str) = (u64::MAX as u128, "of [0..2^64-1]");
    const U128: (u128, &str) = (u128::MAX, "of [0..2^128-1]");
    const HEAP: (u128, &str) = (MAX_HEAP_SETTING, U64.1);
    let small = |name, value, range| Ok(in_range(name, value, range)?.map(|n| n as u64));
    let compute = small("ComputeAllocation", new.compute_allocation, (100, "[0..100]"))?;
    let memory = small("MemoryAllocation", new.memory_allocation, U64)?;
    let freezing = small("Freezing threshold", new.freezing_threshold, U64)?;
    let reserved_limit = in_range("Reserved cycles limit", new.reserved_cycles_limit, U128)?;
    let heap_limit = small("Wasm memory limit", new.wasm_memory_limit, HEAP)?;
    let heap_threshold = small("Wasm memory threshold", new.wasm_memory_threshold, HEAP)?;
    let minimum = new.minimum_incoming_canister_call_cycles;
    let minimum = in_range("Minimum incoming canister call cycles", minimum, U128)?;
    let log_capacity: Result<_, Reject> = small("Log memory limit", new.log_memory_limit, U64);
    if let Some(capacity) = log_capacity? {
        resize_log(canister, capacity, op)?;
    }

    let settings = Arc::make_mut(&mut canister.settings);
    settings.heap_limit = heap_limit.unwrap_or(settings.heap_limit);
    settings.heap_threshold = heap_threshold.unwrap_or(settings.heap_threshold);
    settings.minimum_call_cycles = minimum.map_or(settings.minimum_call_cycles, Cycles);
    if let Some(value) = new.log_visibility {
        settings.log_visibility = visibility!(LogVisibility, from value);
    }
    if let Some(value) = new.snapshot_visibility {
        settings.snapshot_visibility = visibility!(SnapshotVisibility, from value);
    }
    if let Some(value) = new.status_visibility {
        settings.status_visibility = visibility!(StatusVisibility, from value);
    }
    if let Some(variables) = new.environment_variables {
        settings.variables = check_variables(variables)?;
    }
    if let Some(controllers) = new.controllers {
        settings.controllers = at_most_ten(controllers)?.into_iter().collect();
    }

    let old = canister.account;
    canister.account = Account {
        freezing_seconds: freezing.unwrap_or(old.freezing_seconds),
        reserved_limit: reserved_limit.map_or(old.reserved_limit, Cycles),
        compute_allocation: compute.unwrap_or(old.compute_allocation),
        memory_allocation: memory.unwrap_or(old.memory_allocation),
        ..old
    };
    check_allocations(&mut canister.account, &old, compute_in_use, op)
}

pub fn definite(Canister { account, settings, .. }: &Canister) -> DefiniteCanisterSettings {
    let variable = |(name, value): (&String, &String)| EnvironmentVariable {
        name: name.clone(),
        value: value.clone(),
    };
    DefiniteCanisterSettings {
        controllers: settings.controllers.iter().copied().collect(),
        compute_allocation: account.compute_allocation.into(),
        memory_allocation: account.memory_allocation.into(),
        freezing_threshold: account.freezing_seconds.into(),
        reserved_cycles_limit: account.reserved_limit.0.into(),
        minimum_incoming_canister_call_cycles: settings.minimum_call_cycles.0.into(),
        log_visibility: visibility!(LogVisibility, to & settings.log_visibility),
        log_memory_limit: settings.log_capacity.into(),
        snapshot_visibility: visibility!(SnapshotVisibility, to & settings.snapshot_visibility),
        status_visibility: visibility!(StatusVisibility, to & settings.status_visibility),
        wasm_memory_limit: settings.heap_limit.into(),
        wasm_memory_threshold: settings.heap_threshold.into(),
        environment_variables: settings.variables.iter().map(variable).collect(),
    }
}

fn in_range(
    name: &str,
    value: Option<Nat>,
    (most, range): (u128, &str),
) -> Result<Option<u128>, Reject> {
    let Some(value) = value else { return Ok(None) };
    let got = match u128::try_from(&value.0) {
        Ok(number) if number <= most => return Ok(Some(number)),
        // Printing a number takes time that grows with the square of its length.
        Err(_) if value.0.bits() > 1024 => format!("a number of {} bits", value.0.bits()),
        _ => value.to_string(),
    };
    Err(ErrorCode::CanisterContractViolation
        .reject(format!("{name} expected to be in the range {range}, got {got}")))
}

fn at_most_ten(principals: Vec<Principal>) -> Result<Vec<Principal>, Reject> {
    if principals.len() > MAX_PRINCIPALS {
        return Err(ErrorCode::InvalidManagementPayload.reject(format!(
            "Error decoding candid: The number of elements exceeds maximum allowed {MAX_PRINCIPALS}"
        )));
    }
    Ok(principals)
}

fn check_variables(list: Vec<EnvironmentVariable>) -> Result<BTreeMap<String, String>, Reject> {
    let invalid = |text| Err(ErrorCode::InvalidManagementPayload.reject(text));
    if list.len() > MAX_VARIABLES {
        let count = list.len();
        return invalid(format!("Too many environment variables: {count} (max: {MAX_VARIABLES})"));
    }
    let mut variables = BTreeMap::new();
    for EnvironmentVariable { name, value } in list {
        for (part, text) in [("name", &name), ("value", &value)] {
            if text.len() > MAX_VARIABLE_BYTES {
                return invalid(format!(
                    "Environment variable {part} \"{text}\" exceeds the maximum allowed length of \
                     {MAX_VARIABLE_BYTES}."
                ));
            }
        }
        if variables.insert(name, value).is_some() {
            return invalid("Duplicate environment variables are not allowed".into());
        }
    }
    Ok(variables)
}

fn resize_log(canister: &mut Canister, capacity: u64, op: &mut Operation) -> Result<(), Reject> {
    let (least, most) = LOG_CAPACITIES;
    let problem = match capacity {
        _ if capacity > most => format!("high. It must be at most {most}"),
        1.. if capacity < least => format!("low. It must be at least {least}"),
        _ if capacity == canister.settings.log_capacity => return Ok(()),
        _ => {
            if capacity > 0 {
                op.check_heap_debt(canister)?;
            }
            op.work(canister, LOG_RESIZE_PER_BYTE * canister.log.stored_bytes())?;
            Arc::make_mut(&mut canister.settings).log_capacity = capacity;
            Arc::make_mut(&mut canister.log).shrink_to(capacity);
            canister.add_heap_delta(canister.log.stored_bytes(), &mut op.draft);
            return op.settle_memory(canister);
        }
    };
    Err(ErrorCode::CanisterRejectedMessage
        .reject(format!("The canister log memory limit {capacity} is too {problem}.")))
}

/// A canister may be frozen by raising its threshold, but not by raising an allocation.
fn check_allocations(
    account: &mut Account,
    old: &Account,
    compute_in_use: u64,
    op: &mut Operation,
) -> Result<(), Reject> {
    use ErrorCode::*;
    let Account { compute_allocation: compute, memory_allocation: memory, .. } = *account;
    let too_poor = |code: ErrorCode, raised: String, missing: Cycles| {
        code.reject(format!(
            "Cannot increase {raised} due to insufficient cycles. At least {missing} additional \
             cycles are required."
        ))
    };
    let poor_for_memory = |missing| {
        too_poor(
            InsufficientCyclesInMemoryAllocation,
            format!("memory allocation to {memory}"),
            missing,
        )
    };
    if account.reserved > account.reserved_limit {
        return Err(ReservedCyclesLimitIsTooLow.reject(format!(
            "Cannot set the reserved cycles limit {} below the reserved cycles balance of the \
             canister {}.",
            account.reserved_limit, account.reserved
        )));
    }
    let available = COMPUTE_CAPACITY.saturating_sub(compute_in_use + 1) + old.compute_allocation;
    if compute > available {
        return Err(SubnetOversubscribed.reject(format!(
            "Canister requested a compute allocation of {compute}% which cannot be satisfied \
             because the Subnet's remaining compute capacity is {available}%."
        )));
    }
    let fees = op.scope.spec.fees;
    match account.shortfall(Cycles::ZERO, &fees) {
        Some(missing) if compute > old.compute_allocation => {
            let raised = format!("compute allocation to {compute}%");
            return Err(too_poor(InsufficientCyclesInComputeAllocation, raised, missing));
        }
        Some(missing) if memory > old.memory_allocation => return Err(poor_for_memory(missing)),
        _ => {}
    }
    let grown = account.allocated_bytes().saturating_sub(old.allocated_bytes());
    let reservation = fees.reservation(op.room.subnet_bytes, grown);
    take_room(grown, &mut op.room)?;
    account.reserve(reservation).map_err(|error| match error {
        ReservationError::Short(missing) => poor_for_memory(missing),
        ReservationError::OverLimit { limit, excess } => {
            ReservedCyclesLimitExceededInMemoryAllocation.reject(format!(
                "Cannot increase memory allocation to {memory} due to its reserved cycles limit. \
                 The current limit ({limit}) would be exceeded by {excess}."
            ))
        }
    })
}
