//! Content-addressed jobs, after *Fix: externalizing network I/O in serverless computing*.
//! `docs/jobs.md` describes the model.
//!
//! A [`Handle`] names data or a computation by its content, and a [`Value`] is a handle with what
//! this process has of it. A [`Runtime`] evaluates values, and keeps what it learns in a [`Store`].
//! `semantics` says what evaluating means, and `job` decides when and where each step is taken.

mod abi;
mod chunks;
mod definition;
mod handle;
mod job;
mod objects;
mod runtime;
mod semantics;
mod store;
mod value;

pub use cannery_engine::Limits;
pub use chunks::{canister_tree, file_chunks};
pub use definition::Selector;
pub use handle::{Handle, Kind};
pub use job::{Failure, Report};
pub use objects::{Data, Objects, Source};
pub use runtime::{Backend, Interpreter, Options, Outcome, Runtime};
pub use store::{Store, Usage};
pub use value::Value;

/// Why a step of a job was not taken.
#[derive(Debug)]
pub enum Fault {
    /// No store or source has these objects undamaged. There is at least one.
    Missing(Vec<Handle>),
    Failed(String),
    Interrupted,
}

impl Fault {
    fn missing(object: Handle) -> Self {
        Self::Missing(vec![object])
    }
}

impl From<String> for Fault {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}
