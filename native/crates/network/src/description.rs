//! A subnet at a glance, for tools: what the IC's own API does not tell.

use cannery_protocol::{CanisterRange, Principal};
use cannery_subnet::State;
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
        "creation_fee": spec.fees.creation().0 as u64,
        "stopping": state.stopping().map(awaited).collect::<Map<_, _>>(),
    })
}
