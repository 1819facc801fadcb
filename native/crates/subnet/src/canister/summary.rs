//! A canister at a glance, for tools: more than `canister_status` tells, and to anyone.

use cannery_engine::Hook;
use cannery_protocol::{Cycles, Fee, Time};

use super::{Canister, Status};

pub struct Summary {
    pub status: &'static str,
    pub heap_bytes: u64,
    pub stable_bytes: u64,
    pub timer: Option<Time>,
    pub has_heartbeat: bool,
    pub open_calls: u64,
    pub queued: usize,
    /// With what is prepaid, so that it accounts for the balance.
    pub spent: [Cycles; Fee::COUNT],
}

impl Canister {
    pub fn summary(&self) -> Summary {
        let memory = self.memory_use();
        Summary {
            status: match self.status {
                Status::Running => "running",
                Status::Stopping(_) => "stopping",
                Status::Stopped => "stopped",
            },
            heap_bytes: memory.heap,
            stable_bytes: memory.stable,
            timer: self.timer,
            has_heartbeat: self.exports(Hook::Heartbeat),
            open_calls: self.calls.callbacks(),
            queued: self.inputs.iter().count(),
            spent: self.spent,
        }
    }
}
