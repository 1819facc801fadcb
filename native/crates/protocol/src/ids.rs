//! Names for canisters and for calls.

use std::fmt;
use std::ops::RangeInclusive;

pub use ic_principal::Principal;
use serde::{Deserialize, Serialize};

/// `aaaaa-aa`.
pub const MANAGEMENT: Principal = Principal::management_canister();

/// The hash of a request's content, by which a user asks for its status.
pub type RequestId = [u8; 32];

/// The canister id at `index` in the IC's one sequence of ids.
pub fn canister_id(index: u64) -> Principal {
    let mut bytes = [1; 10];
    bytes[..8].copy_from_slice(&index.to_be_bytes());
    Principal::from_slice(&bytes)
}

pub fn canister_index(id: Principal) -> Option<u64> {
    match id.as_slice().split_first_chunk() {
        Some((index, [1, 1])) => Some(u64::from_be_bytes(*index)),
        _ => None,
    }
}

/// A run of consecutive canister ids, by index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CanisterRange(pub RangeInclusive<u64>);

impl CanisterRange {
    pub fn first(&self) -> Principal {
        canister_id(*self.0.start())
    }

    pub fn last(&self) -> Principal {
        canister_id(*self.0.end())
    }

    pub fn contains(&self, id: Principal) -> bool {
        canister_index(id).is_some_and(|index| self.0.contains(&index))
    }
}

/// Names one call. Each canister numbers the calls it starts, so canisters can run in parallel;
/// calls from users are numbered under the management canister.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId {
    pub issuer: Principal,
    pub number: u64,
}

impl CallId {
    /// The reverse of its `Display`.
    pub fn parse(text: &str) -> Option<Self> {
        let (issuer, number) = text.split_once('/')?;
        Some(Self { issuer: issuer.parse().ok()?, number: number.parse().ok()? })
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.issuer, self.number)
    }
}

/// The call that some work belongs to, and the user's call or system task that set it off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub root: CallId,
    pub call: CallId,
}

impl Cause {
    /// The top of a new call tree.
    pub fn root(issuer: Principal, number: u64) -> Self {
        let call = CallId { issuer, number };
        Self { root: call, call }
    }

    /// A call made on behalf of this one.
    pub fn child(self, issuer: Principal, number: u64) -> Self {
        Self { root: self.root, call: CallId { issuer, number } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canister_ids_are_mainnets() {
        assert_eq!(canister_id(0).to_text(), "rwlgt-iiaaa-aaaaa-aaaaa-cai");
        assert_eq!(canister_id(2).to_text(), "ryjl3-tyaaa-aaaaa-aaaba-cai");
    }

    #[test]
    fn a_range_holds_only_canister_ids() {
        let range = CanisterRange(0..=9);
        assert!(range.contains(canister_id(9)));
        assert!(!range.contains(canister_id(10)));
        assert!(!range.contains(Principal::anonymous()));
        assert!(!range.contains(Principal::from_slice(&[0; 10])));
    }
}
