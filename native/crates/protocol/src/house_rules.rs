//! What a network that strangers share has, and mainnet has no need of.

use serde::{Deserialize, Serialize};

use crate::{ErrorCode, Principal, Reject};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HouseRules {
    /// Only it may create canisters, mint cycles, or change a canister's code, settings or stores.
    pub operator: Principal,
    /// The most memory that a canister may have, of all kinds together.
    pub canister_bytes: u64,
}

impl HouseRules {
    pub fn check_memory(&self, canister: Principal, bytes: u64) -> Result<(), Reject> {
        let most = self.canister_bytes;
        if bytes <= most {
            return Ok(());
        }
        Err(ErrorCode::CanisterOutOfMemory.reject(format!(
            "Canister {canister} would have {bytes} bytes of memory, and this network allows each \
             {most}."
        )))
    }
}
