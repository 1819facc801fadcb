//! Times messages with no Python in the way, and prints the medians in nanoseconds, as JSON.
//!
//! Its argument is the path of the benchmarks' `counter.wat`.

use std::time::Instant;

use cannery_engine::Engine;
use cannery_network::{Genesis, Network, UserCall};
use cannery_protocol::{Blob, MANAGEMENT, Principal, canister_id};
use ic_management_canister_types::{
    CanisterInstallMode, InstallCodeArgs, ProvisionalCreateCanisterWithCyclesArgs,
};
use serde_json::json;

const BATCHES: usize = 201;
const BATCH: u32 = 1_000;

fn main() {
    let path = std::env::args().nth(1).expect("the path of counter.wat");
    let module = wat::parse_file(path).unwrap();
    let figures = [("untraced", false), ("traced", true)].map(|(name, is_tracing)| {
        let mut network = with_two_canisters(&module);
        network.tap().set_tracing(is_tracing);
        let callee = candid::encode_one(canister_id(1)).unwrap();
        let update = median(&mut network, "increment", candid::encode_args(()).unwrap());
        (name, json!({ "update": update, "relayed": median(&mut network, "relay", callee) }))
    });
    println!("{}", figures.into_iter().collect::<serde_json::Value>());
}

fn with_two_canisters(module: &[u8]) -> Network {
    let subnets = [json!({ "name": null, "kind": "application", "nodes": 13 })];
    let genesis = json!({
        "profile": "2026-08", "subnets": subnets, "seed": "0", "time": 0, "backtraces": true,
    });
    let genesis: Genesis = serde_json::from_value(genesis).unwrap();
    let mut network = Network::new(genesis, Engine::new(None)).unwrap();
    for id in [0, 1].map(canister_id) {
        let create = ProvisionalCreateCanisterWithCyclesArgs {
            amount: Some(u64::MAX.into()),
            specified_id: Some(id),
            ..Default::default()
        };
        let install = InstallCodeArgs {
            mode: CanisterInstallMode::Install,
            canister_id: id,
            wasm_module: module.into(),
            arg: Vec::new(),
            sender_canister_version: None,
        };
        for (method, arg) in [
            ("provisional_create_canister_with_cycles", candid::encode_one(create)),
            ("install_code", candid::encode_one(install)),
        ] {
            update(&mut network, MANAGEMENT, method, arg.unwrap().into());
        }
    }
    network
}

fn median(network: &mut Network, method: &str, arg: Vec<u8>) -> u128 {
    let arg = Blob::from(arg);
    let mut count = || {
        let reply = update(network, canister_id(0), method, arg.clone());
        u64::from_le_bytes(*reply.last_chunk().unwrap())
    };
    let batch = |_| {
        let (before, began) = (count(), Instant::now());
        let after = (0..BATCH).map(|_| count()).max();
        let took = began.elapsed() / BATCH;
        assert_eq!(after, Some(before + u64::from(BATCH)));
        took.as_nanos()
    };
    *(0..BATCHES).map(batch).collect::<Vec<_>>().select_nth_unstable(BATCHES / 2).1
}

fn update(network: &mut Network, receiver: Principal, method: &str, arg: Blob) -> Blob {
    let (sender, method) = (Principal::anonymous(), method.into());
    let call = UserCall { sender, sender_info: None, receiver, method, arg, via: None };
    let trace = network.submit(call).unwrap();
    network.wait(&trace, &mut || true).unwrap();
    trace.lock().answer.take().unwrap().unwrap()
}
