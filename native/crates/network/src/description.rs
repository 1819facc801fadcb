//! Subnets and canisters at a glance, for tools: what the IC's own API does not tell.

use std::collections::BTreeMap;

use cannery_protocol::{CanisterRange, Cycles, Fee, Principal};
use cannery_subnet::{Canister, State};
use serde_json::{Map, Value, json};

use crate::Genesis;

pub fn describe(state: &State, genesis: &Genesis) -> Value {
    let spec = state.spec();
    let awaited = |(canister, callees): (Principal, Vec<Principal>)| {
        (canister.to_text(), callees.iter().map(Principal::to_text).collect::<Value>())
    };
    let ends = |range: &CanisterRange| json!([range.first(), range.last()]);
    json!({
        "id": spec.id.to_text(),
        "name": genesis.subnets[spec.index].name,
        "kind": spec.kind,
        "nodes": genesis.subnets[spec.index].nodes,
        "subnets": genesis.subnets.len(),
        "profile": spec.profile.name,
        "height": state.height(),
        "time_ns": state.time().0,
        "canisters": state.canister_count(),
        "first_canister_id": spec.allocation_range().first().to_text(),
        "last_canister_id": spec.allocation_range().last().to_text(),
        "ranges": state.ranges_of(spec.index).iter().map(ends).collect::<Value>(),
        "creation_fee": spec.fees.creation().0.to_string(),
        "stopping": state.stopping().map(awaited).collect::<Map<_, _>>(),
    })
}

/// Cycles are text, since JSON's numbers stop short of them. So the account is JSON in a string.
pub fn summarize(canister: &Canister, state: &State) -> Value {
    let (spec, account, summary) = (state.spec(), canister.account, canister.summary());
    json!({
        "id": canister.id,
        "subnet": spec.index,
        "status": summary.status,
        "module_hash": canister.module().map(|it| hex::encode(it.hash)),
        "controllers": canister.settings.controllers,
        "version": canister.version,
        "balance": account.balance.0.to_string(),
        "reserved": account.reserved.0.to_string(),
        "freezing_threshold": account.freezing_threshold(&spec.fees).0.to_string(),
        "idle_burn_per_day": account.idle_burn_per_day(&spec.fees).0.to_string(),
        "memory_bytes": account.memory_bytes,
        "heap_bytes": summary.heap_bytes,
        "stable_bytes": summary.stable_bytes,
        "created_ns": canister.created_at,
        "timer_ns": summary.timer,
        "has_heartbeat": summary.has_heartbeat,
        "open_calls": summary.open_calls,
        "queued": summary.queued,
        "spent": by_fee(Fee::ALL.into_iter().zip(summary.spent)),
        "account": serde_json::to_string(&account).expect("it is plain data"),
        "tariff": spec.tariff(),
    })
}

pub fn by_fee(fees: impl IntoIterator<Item = (Fee, Cycles)>) -> Value {
    let paid = fees.into_iter().filter(|(_, cycles)| *cycles > Cycles::ZERO);
    json!(paid.map(|(fee, cycles)| (fee, cycles.0.to_string())).collect::<BTreeMap<_, _>>())
}
