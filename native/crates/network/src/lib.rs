//! The two hosts of the one core: a [`Network`] in the caller's process and on virtual time, and a
//! subnet [`serve`]d behind the IC's HTTP API. Both drive a node, which a journal keeps on disk.

mod custody;
mod description;
mod error;
mod folder;
mod genesis;
mod journal;
mod network;
mod node;
mod served;
mod state_tree;
mod trace;

pub use error::Error;
pub use folder::{Folder, Target};
pub use genesis::Genesis;
pub use network::{Network, Saved, UserCall};
pub use served::{ask_supervisor, serve};
pub use trace::{SharedTrace, Trace};
