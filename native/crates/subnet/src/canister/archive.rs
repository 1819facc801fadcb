//! What a canister stores besides its running code: chunks, snapshots and a record of changes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use cannery_engine::{Memory, WasmState};
use cannery_protocol::{Blob, MIB, Time};
use ic_management_canister_types::{ChangeDetails, ChangeOrigin};
use serde::{Deserialize, Serialize};

use super::LowMemory;

/// Every chunk counts as this much, whatever its length.
pub const CHUNK_BYTES: u64 = MIB;
/// The replica counts these by the size of its own structures.
pub const GLOBAL_BYTES: u64 = 32;
const CHANGE_BYTES: u64 = 192;
const CONTROLLER_BYTES: u64 = 30;
const RECENT_CHANGES: usize = 20;

/// By SHA-256.
pub type Chunks = Arc<BTreeMap<[u8; 32], Blob>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub taken_at: Time,
    pub version: u64,
    pub module: Memory,
    pub state: WasmState,
    pub chunks: Chunks,
    pub certified_data: Blob,
    /// An upload may leave these two out.
    pub timer: Option<Timer>,
    pub low_memory: Option<LowMemory>,
    pub uploaded: bool,
    /// An upload can be written to until it is first loaded.
    pub writable: bool,
}

/// Not an `Option`, since a file cannot tell one that is empty from the lack of one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timer {
    pub at: Option<Time>,
}

impl Snapshot {
    pub fn bytes(&self) -> u64 {
        // Only a snapshot taken here counts the replica's instruction counter as a global.
        let globals = self.state.globals.len() as u64 + u64::from(!self.uploaded);
        self.module.bytes
            + self.state.heap.bytes
            + self.state.stable.bytes
            + globals * GLOBAL_BYTES
            + self.chunks.len() as u64 * CHUNK_BYTES
            + self.certified_data.len() as u64
    }
}

/// The interface has `details` as optional. The replica sends it bare, which older canisters need.
#[derive(Clone, Serialize, Deserialize, candid::CandidType)]
pub struct Change {
    pub timestamp_nanos: u64,
    pub canister_version: u64,
    pub origin: ChangeOrigin,
    pub details: ChangeDetails,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    pub recent: VecDeque<Change>,
    pub total: u64,
    bytes: u64,
}

impl History {
    pub fn push(&mut self, change: Change) {
        self.bytes += change_bytes(&change);
        self.recent.push_back(change);
        self.total += 1;
        if self.recent.len() > RECENT_CHANGES {
            self.bytes -= self.recent.pop_front().map_or(0, |oldest| change_bytes(&oldest));
        }
    }

    pub fn clear(&mut self) {
        *self = Self { total: self.total, ..Self::default() };
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

fn change_bytes(change: &Change) -> u64 {
    let controllers = match &change.details {
        ChangeDetails::Creation(record) => record.controllers.len(),
        ChangeDetails::ControllersChange(record) => record.controllers.len(),
        _ => 0,
    };
    CHANGE_BYTES + CONTROLLER_BYTES * controllers as u64
}
