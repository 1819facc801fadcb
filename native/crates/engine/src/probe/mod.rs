//! Looks inside executions, through a second compilation of a module that has probes in it.
//!
//! Probes cost no instructions and leave the meter alone, so a message comes out as it does without
//! them. The ordinary code has none, and so pays nothing for them.

mod coverage;
mod cpython;
mod lines;
mod profile;

use cannery_protocol::{Blob, Pages};
use serde::Deserialize;

pub use self::coverage::Covered;
pub(crate) use self::coverage::{Coverage, NOTE};
pub use self::profile::Frame;
pub(crate) use self::profile::{Profiler, Symbols};

/// The stack that a profile is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frames {
    Wasm,
    /// CPython's own, in a module that has one.
    Python,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probes {
    /// The host is told of each call and return.
    Calls,
    /// Each stretch of straight code counts its runs.
    Stretches,
}

/// What is known of an execution besides its effects. Nothing but observers may depend on it.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    pub pages: Pages,
    /// How often it ran on into another round.
    pub pauses: u64,
    /// With its backtrace, whoever the caller is.
    pub failure: Option<String>,
    pub profile: Option<Box<[Frame]>>,
}

/// What one execution is asked to report, and what it has so far.
#[derive(Default)]
pub(crate) struct Watch {
    pub profiler: Option<Box<Profiler>>,
    /// `None` unless coverage is on.
    pub notes: Option<Vec<Blob>>,
    pub noted_bytes: usize,
    /// Each stretch that ran, and how often.
    pub runs: Vec<(usize, u64)>,
}
