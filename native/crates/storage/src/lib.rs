//! What a network keeps on disk. `docs/storage.md` describes the folders and the formats.
//!
//! A [`Home`] is a network's folder, and a [`Store`] is one subnet's part of it: [`Checkpoint`]s
//! and the log of what came after each. A [`Cut`] is one checkpoint of every subnet. To this crate
//! a state and a record are bytes; only memories and modules does it know by what they are.

mod archive;
mod checkpoint;
mod cut;
mod disk;
mod error;
mod format;
mod history;
mod home;
mod log;
mod manifest;
mod merge;
mod overlay;
mod store;
mod sync;
mod tip;

pub use archive::{Archive, export};
pub use checkpoint::{Checkpoint, Contents};
pub use cut::Cut;
pub use disk::{Disk, Lock, Operation, Scratch};
pub use error::{Error, Result, catch_damage};
pub use format::decode;
pub use history::{History, Replay};
pub use home::Home;
pub use manifest::{About, Hash};
pub use store::{Recovered, Store, Writer};
pub use sync::{Source, Transfer, sync};
pub use tip::{Written, write_checkpoint};
