//! Mainnet's limits. Those that depend on the kind of subnet are in [`Limits`].

use std::time::Duration;

use crate::SubnetKind;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
const MILLION: u64 = 1_000_000;
const BILLION: u64 = 1_000_000_000;

pub const WASM_PAGE: u64 = 64 * KIB;
pub const MAX_MODULE_BYTES: u64 = 100 * MIB;
pub const MAX_WASM32_HEAP: u64 = 4 * GIB;
pub const MAX_WASM64_HEAP: u64 = 6 * GIB;
pub const MAX_STABLE_MEMORY: u64 = 500 * GIB;
pub const MAX_CERTIFIED_DATA: usize = 32;
pub const MAX_GLOBALS: usize = 1_000;
pub const MAX_METHOD_NAME: usize = 20_000;
pub const MAX_VARIABLE_BYTES: usize = 128;

pub const MAX_REPLY: u64 = 2 * MIB;
pub const MAX_QUERY_REPLY: u64 = 3 * MIB;
pub const MAX_LOCAL_REQUEST: u64 = 10 * MIB;
pub const MAX_REMOTE_REQUEST: u64 = 2 * MIB;
/// Calls that one canister may have open to another, and requests that may wait in one queue.
pub const QUEUE_CAPACITY: u32 = 500;
pub const MAX_CALL_TIMEOUT: Duration = Duration::from_secs(300);
pub const MAX_INGRESS_TTL: Duration = Duration::from_secs(300);

pub const SUBNET_MEMORY: u64 = 2048 * GIB;
/// Past this much subnet memory, growth sets cycles aside for future rent.
pub const RESERVATION_THRESHOLD: u64 = 750 * GIB;
pub const CORES: usize = 4;
/// Every so many heights mainnet checkpoints, which aborts paused executions.
pub const CHECKPOINT_INTERVAL: u64 = 500;

/// Instruction limits, except where a name says bytes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub message: u64,
    pub query: u64,
    pub inspect: u64,
    pub install: u64,
    pub slice: u64,
    pub install_slice: u64,
    /// For each core.
    pub round: u64,
    pub ingress_bytes: u64,
    pub heap_delta_bytes_per_iteration: u64,
    /// Message memory on the whole subnet, for unbounded-wait and for bounded-wait calls.
    pub guaranteed_bytes: u64,
    pub best_effort_bytes: u64,
    /// What a canister repays of its debts in each round. System subnets keep no such debts.
    pub install_rate: Option<u64>,
    pub heap_delta_bytes_rate: Option<u64>,
}

impl Limits {
    pub const APPLICATION: Self = Self {
        message: 40 * BILLION,
        query: 5 * BILLION,
        inspect: 200 * MILLION,
        install: 300 * BILLION,
        slice: 2 * BILLION,
        install_slice: 2 * BILLION,
        round: 4 * BILLION,
        ingress_bytes: 2 * MIB,
        heap_delta_bytes_per_iteration: 200 * MILLION,
        guaranteed_bytes: 15 * GIB,
        best_effort_bytes: 5 * GIB,
        install_rate: Some(2 * BILLION),
        heap_delta_bytes_rate: Some(75 * MIB),
    };

    pub const SYSTEM: Self = Self {
        message: 50 * BILLION,
        query: 50 * BILLION,
        install: 1000 * BILLION,
        install_slice: 5 * BILLION,
        round: 7 * BILLION,
        ingress_bytes: 3 * MIB + MIB / 2,
        heap_delta_bytes_per_iteration: 2000 * MILLION,
        guaranteed_bytes: u64::MAX,
        install_rate: None,
        heap_delta_bytes_rate: None,
        ..Self::APPLICATION
    };

    /// Under house rules. Rounds are short, so that one canister's loop holds nobody up for long.
    pub const SHARED: Self = Self {
        message: 4 * BILLION,
        query: BILLION,
        install: 40 * BILLION,
        slice: 200 * MILLION,
        install_slice: 200 * MILLION,
        round: 600 * MILLION,
        install_rate: None,
        ..Self::APPLICATION
    };

    pub fn of(kind: SubnetKind) -> Self {
        if kind == SubnetKind::System { Self::SYSTEM } else { Self::APPLICATION }
    }
}
