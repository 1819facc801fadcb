//! The consensus protocol as a seeded discrete-event model. It says which items go into which
//! block, and when blocks are finalised and certified. It knows nothing of what an item holds.
//!
//! ```
//! use cannery_consensus::{Config, Consensus, Item, ItemKind, Output};
//! use cannery_protocol::{SubnetKind, Time};
//!
//! let mut subnet = Consensus::new(Config::mainnet(13, SubnetKind::Application, 7), Time(0))?;
//! let call = Item { id: 1, bytes: 300, kind: ItemKind::Ingress };
//! subnet.submit(Time(0), call);
//!
//! let mut ordered = Vec::new();
//! while let Some(output) = subnet.run_until(Time::from_seconds(2)) {
//!     if let Output::Finalized { height, items, .. } = output {
//!         subnet.executed(height, 5_000_000 * items.len() as u64);
//!         ordered.extend(items);
//!     }
//! }
//! assert_eq!(ordered, [call]);
//! # Ok::<(), cannery_consensus::Error>(())
//! ```
//!
//! There is no queue of messages. An artifact is stored once, in the `pool`, with the time at which
//! each node has it (`gossip`). A `node` acts only on what it has, and sleeps until its next
//! arrival or timer. So a round costs each node a few events, and not one for every share it hears.

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod config;
mod consensus;
mod crowd;
mod delays;
mod error;
mod faults;
mod gossip;
mod latency;
mod mempool;
mod network;
mod node;
mod node_set;
mod pool;
mod rng;
mod simulate;

pub use config::{Config, MAX_NODES};
pub use consensus::{Consensus, Output};
pub use crowd::Load;
pub use error::Error;
pub use faults::{Fault, Faults, Halt};
pub use latency::Latency;
pub use mempool::{Item, ItemKind};
pub use simulate::{Percentiles, Summary, simulate};
