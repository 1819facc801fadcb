//! The two hosts of the one core: a [`Network`] in the caller's process and on virtual time, and
//! replicas [`serve`]d behind the IC's HTTP API, which a [`Sequencer`] feeds. In both, an orderer
//! makes each subnet's blocks, a node executes them, and a journal keeps them on disk.

mod api;
mod description;
mod error;
mod folder;
mod genesis;
mod journal;
mod local;
mod node;
mod orderer;
pub mod search;
mod served;
mod state_tree;
mod trace;

pub use api::Endpoint;
pub use description::summarize;
pub use error::Error;
pub use folder::{Folder, Target};
pub use genesis::{Genesis, SubnetPlan};
pub use local::{Hold, KeepGoing, Mock, Network, Saved, Snapshot, UserCall};
pub use orderer::{Fault, Timing};
pub use served::{STUCK, Sequencer, ask_supervisor, serve};
pub use trace::{SharedTrace, Tap, Trace, reprice};
