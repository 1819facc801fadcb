//! Mainnet as of a date, and what one subnet makes of it.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Blob, CanisterRange, Cycles, Fees, HouseRules, Limits, Principal, Tariff};

/// The figures that have changed on mainnet between the dates that Cannery can emulate.
#[derive(Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: &'static str,
    pub pages: PageCharges,
    /// Whether `stable64_read` and `stable64_write` of no bytes skip their fixed charge.
    pub empty_stable64_copy_is_free: bool,
    pub(crate) gib_second: Cycles,
    pub(crate) canister_second: Cycles,
}

/// Instructions charged for touching memory. A region is an aligned 64 KiB, a page 4 KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageCharges {
    /// The first access to a region in a message.
    pub region_access: u64,
    /// The first write to a region, on top of the access.
    pub region_write: u64,
    /// The first write to a page of stable memory.
    pub stable_page_write: u64,
    /// Each heap page that differs after the message, for wasm32 and wasm64.
    pub heap_page_changed: [u64; 2],
}

impl Profile {
    pub const ALL: [&'static Self; 2] = [&Self::AUGUST_2026, &Self::OCTOBER_2025];
    pub const DEFAULT: &'static Self = &Self::AUGUST_2026;

    const AUGUST_2026: Self = Self {
        name: "2026-08",
        pages: PageCharges {
            region_access: 80_000,
            region_write: 80_000,
            stable_page_write: 0,
            heap_page_changed: [0, 0],
        },
        empty_stable64_copy_is_free: true,
        gib_second: Cycles(317_500),
        canister_second: Cycles(10_000),
    };

    const OCTOBER_2025: Self = Self {
        name: "2025-10",
        pages: PageCharges {
            region_access: 0,
            region_write: 0,
            stable_page_write: 1_000,
            heap_page_changed: [1_000, 4_000],
        },
        empty_stable64_copy_is_free: false,
        gib_second: Cycles(127_000),
        canister_second: Cycles::ZERO,
    };

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|profile| profile.name == name)
    }
}

impl Serialize for Profile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for &'static Profile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let known = Profile::ALL.map(|it| it.name).join(" and ");
        let unknown = || de::Error::custom(format!("there is no profile {name:?}, only {known}"));
        Profile::named(&name).ok_or_else(unknown)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SubnetKind {
    Application,
    System,
    Fiduciary,
}

/// Everything about a subnet that never changes.
#[derive(Debug)]
pub struct SubnetSpec {
    pub id: Principal,
    pub kind: SubnetKind,
    pub nodes: u32,
    pub profile: &'static Profile,
    pub fees: Fees,
    pub limits: Limits,
    /// Every subnet of the network, and this one's place among them.
    pub peers: Arc<[Peer]>,
    pub index: usize,
    /// The network's root key, in DER.
    pub root_key: Blob,
    /// Where `raw_rand` comes from.
    pub seed: [u8; 32],
    /// Whether traps name the functions on the stack. Mainnet's do.
    pub backtraces: bool,
    pub house_rules: Option<HouseRules>,
}

/// A subnet as the others know it.
#[derive(Debug)]
pub struct Peer {
    pub id: Principal,
    pub kind: SubnetKind,
    /// The ids that it begins with. New canisters take theirs from the last range; the others are
    /// for canisters created at a given id.
    pub ranges: Vec<CanisterRange>,
}

impl SubnetSpec {
    pub fn tariff(&self) -> Tariff {
        Tariff { profile: self.profile, kind: self.kind, nodes: self.nodes }
    }

    /// The subnet that hosts an id unless it has been moved.
    pub fn home_of(&self, canister: Principal) -> Option<usize> {
        self.peers.iter().position(|peer| peer.ranges.iter().any(|range| range.contains(canister)))
    }

    pub fn allocation_range(&self) -> &CanisterRange {
        self.peers[self.index].allocation_range()
    }
}

impl Peer {
    pub fn allocation_range(&self) -> &CanisterRange {
        self.ranges.last().expect("a subnet has a range")
    }
}
