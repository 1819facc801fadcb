//! What things cost. Prices are for 13 nodes, and each is scaled and rounded as the replica does.

use serde::{Deserialize, Serialize};

use crate::{Cycles, GIB, MAX_REPLY, Profile, RESERVATION_THRESHOLD, SUBNET_MEMORY, SubnetKind};

const REFERENCE_NODES: u128 = 13;
const CREATION: Cycles = Cycles(500_000_000_000);
const INGRESS: Cycles = Cycles(1_200_000);
const INGRESS_BYTE: Cycles = Cycles(2_000);
const EXECUTION: Cycles = Cycles(5_000_000);
const CALL: Cycles = Cycles(260_000);
const CALL_BYTE: Cycles = Cycles(1_000);
const COMPUTE_PERCENT_SECOND: Cycles = Cycles(10_000_000);
const SIGNATURE: Cycles = Cycles(10_000_000_000);
/// How long the rent set aside on a full subnet would last.
const MAX_RESERVATION_SECONDS: u128 = 300_000_000;

/// What cycles were spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fee {
    Memory,
    ComputeAllocation,
    Ingress,
    Instructions,
    Transmission,
    Creation,
    /// The balance of a canister that was deleted or could not pay its rent.
    Uninstall,
    Burned,
    /// These two come out of the cycles that a call carries.
    Outcall,
    Signature,
}

impl Fee {
    pub const COUNT: usize = Self::Signature as usize + 1;
    pub const ALL: [Self; Self::COUNT] = {
        use Fee::*;
        [
            Memory,
            ComputeAllocation,
            Ingress,
            Instructions,
            Transmission,
            Creation,
            Uninstall,
            Burned,
            Outcall,
            Signature,
        ]
    };
}

/// The price list of one subnet.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Fees {
    /// Zero where everything is free.
    paying_nodes: u64,
    gib_second: Cycles,
    canister_second: Cycles,
}

impl Fees {
    pub fn new(profile: &Profile, kind: SubnetKind, nodes: u32) -> Self {
        Self {
            paying_nodes: if kind == SubnetKind::System { 0 } else { nodes.into() },
            gib_second: profile.gib_second,
            canister_second: profile.canister_second,
        }
    }

    fn scale(&self, price: Cycles) -> Cycles {
        match self.paying_nodes {
            13 => price,
            nodes => Cycles((price * nodes).0 / REFERENCE_NODES),
        }
    }

    pub fn creation(&self) -> Cycles {
        self.scale(CREATION)
    }

    pub fn ingress(&self, bytes: u64) -> Cycles {
        self.scale(INGRESS) + self.scale(INGRESS_BYTE) * bytes
    }

    /// One execution, base fee included.
    pub fn execution(&self, instructions: u64, wasm64: bool) -> Cycles {
        self.scale(EXECUTION + unscaled_instructions(instructions, wasm64))
    }

    /// Instructions alone: management work, and the refund of what a prepayment did not use.
    pub fn instructions(&self, instructions: u64, wasm64: bool) -> Cycles {
        self.scale(unscaled_instructions(instructions, wasm64))
    }

    pub fn call_bytes(&self, bytes: u64) -> Cycles {
        self.scale(CALL_BYTE * bytes)
    }

    /// Sending a request and the largest possible response.
    pub fn transmission(&self, request_bytes: u64) -> Cycles {
        self.scale(CALL) + self.call_bytes(request_bytes) + self.call_bytes(MAX_REPLY)
    }

    /// An HTTPS outcall under the first pricing scheme, which has its own rule for size.
    pub fn outcall(&self, request_bytes: u64, response_bytes: u64) -> Cycles {
        let base = Cycles(3_000_000) + Cycles(60_000) * self.paying_nodes;
        (base + Cycles(400) * request_bytes + Cycles(800) * response_bytes) * self.paying_nodes
    }

    /// A threshold signature, priced by the size of the subnet that holds the key.
    pub fn signature(key_name: &str) -> Option<Cycles> {
        let nodes = match key_name {
            "test_key_1" | "dfx_test_key" => 13,
            "key_1" => 34,
            _ => return None,
        };
        Some(Cycles((SIGNATURE * nodes).0 / REFERENCE_NODES))
    }

    pub fn storage(&self, bytes: u64, seconds: u64) -> Cycles {
        self.scale(Cycles((self.gib_second * bytes * seconds).0 / u128::from(GIB)))
    }

    pub fn existence(&self, seconds: u64) -> Cycles {
        self.scale(self.canister_second * seconds)
    }

    pub fn compute(&self, percent: u64, seconds: u64) -> Cycles {
        self.scale(COMPUTE_PERCENT_SECOND * percent * seconds)
    }

    /// What to set aside for `bytes` more on a subnet that holds `subnet_bytes`.
    pub fn reservation(&self, subnet_bytes: u64, bytes: u64) -> Cycles {
        let up_to = |usage: u64| {
            let excess = usage.min(SUBNET_MEMORY).saturating_sub(RESERVATION_THRESHOLD);
            let seconds = MAX_RESERVATION_SECONDS * u128::from(excess)
                / u128::from(SUBNET_MEMORY - RESERVATION_THRESHOLD);
            self.storage(excess, (seconds / 2) as u64)
        };
        up_to(subnet_bytes.saturating_add(bytes)) - up_to(subnet_bytes)
    }
}

fn unscaled_instructions(instructions: u64, wasm64: bool) -> Cycles {
    Cycles(if wasm64 { 2 } else { 1 }) * instructions
}
