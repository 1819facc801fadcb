//! What was used, apart from what it cost, so that it can be priced on any subnet.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Cycles, Fee, Fees, Limits, MAX_REPLY, Profile, SubnetKind};

/// All that decides a subnet's prices.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tariff {
    pub profile: &'static Profile,
    pub kind: SubnetKind,
    pub nodes: u32,
}

/// The touches of memory that some profile charges for.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pages {
    pub regions_accessed: u64,
    pub regions_written: u64,
    pub stable_pages_written: u64,
    /// In a 32-bit heap, and in a 64-bit one.
    pub heap_pages_changed: [u64; 2],
}

/// The instruction limit that an execution was prepaid up to.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prepaid {
    Message,
    Query,
    Install,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Usage {
    Ingress {
        bytes: u64,
    },
    /// The instructions leave out those for the pages.
    Execution {
        instructions: u64,
        pages: Pages,
        wasm64: bool,
        prepaid: Option<Prepaid>,
    },
    /// The management canister's, which has no base fee.
    Work {
        instructions: u64,
    },
    Request {
        bytes: u64,
    },
    Response {
        bytes: u64,
    },
    Creation,
    Outcall {
        request_bytes: u64,
        response_bytes: u64,
    },
    /// What costs the same everywhere.
    Fixed(Fee, Cycles),
}

impl Tariff {
    pub fn fees(self) -> Fees {
        Fees::new(self.profile, self.kind, self.nodes)
    }
}

impl Pages {
    pub fn instructions(&self, profile: &Profile) -> u64 {
        let prices = profile.pages;
        prices.region_access * self.regions_accessed
            + prices.region_write * self.regions_written
            + prices.stable_page_write * self.stable_pages_written
            + prices.heap_page_changed[0] * self.heap_pages_changed[0]
            + prices.heap_page_changed[1] * self.heap_pages_changed[1]
    }
}

impl AddAssign for Pages {
    fn add_assign(&mut self, other: Self) {
        self.regions_accessed += other.regions_accessed;
        self.regions_written += other.regions_written;
        self.stable_pages_written += other.stable_pages_written;
        self.heap_pages_changed[0] += other.heap_pages_changed[0];
        self.heap_pages_changed[1] += other.heap_pages_changed[1];
    }
}

impl Prepaid {
    pub fn limit(self, limits: &Limits) -> u64 {
        match self {
            Self::Message => limits.message,
            Self::Query => limits.query,
            Self::Install => limits.install,
        }
    }
}

impl Usage {
    /// From a count of instructions that includes what `profile` charges for the pages.
    pub fn execution(
        counted: u64,
        (pages, profile): (Pages, &Profile),
        wasm64: bool,
        prepaid: Prepaid,
    ) -> Self {
        let instructions = counted.saturating_sub(pages.instructions(profile));
        Self::Execution { instructions, pages, wasm64, prepaid: Some(prepaid) }
    }

    /// An execution's base fee, and work that is no Wasm.
    pub fn without_wasm(instructions: u64, wasm64: bool, prepaid: Option<Prepaid>) -> Self {
        Self::Execution { instructions, pages: Pages::default(), wasm64, prepaid }
    }

    /// A prepayment and its refund are each rounded, so both are worked out.
    pub fn price(self, tariff: Tariff) -> (Fee, Cycles) {
        let fees = tariff.fees();
        match self {
            Self::Ingress { bytes } => (Fee::Ingress, fees.ingress(bytes)),
            Self::Execution { instructions, pages, wasm64, prepaid } => {
                let used = instructions + pages.instructions(tariff.profile);
                let limit = prepaid.map_or(used, |it| it.limit(&Limits::of(tariff.kind)));
                let unused = fees.instructions(limit.saturating_sub(used), wasm64);
                (Fee::Instructions, fees.execution(limit, wasm64) - unused)
            }
            Self::Work { instructions } => {
                (Fee::Instructions, fees.instructions(instructions, false))
            }
            Self::Request { bytes } => {
                (Fee::Transmission, fees.transmission(bytes) - fees.call_bytes(MAX_REPLY))
            }
            Self::Response { bytes } => (Fee::Transmission, fees.call_bytes(bytes)),
            Self::Creation => (Fee::Creation, fees.creation()),
            Self::Outcall { request_bytes, response_bytes } => {
                (Fee::Outcall, fees.outcall(request_bytes, response_bytes))
            }
            Self::Fixed(fee, cycles) => (fee, cycles),
        }
    }
}
