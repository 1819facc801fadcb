//! A subnet as a function from state and block to state.
//!
//! [`State`] is a value: a clone is a fork. [`State::execute`] runs one round, asking a [`Policy`]
//! wherever mainnet could go more than one way and telling an [`Observer`] what happened.

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod agenda;
mod amendment;
mod built_in;
mod call;
mod canister;
mod event;
mod execution;
mod history;
mod ingress;
mod management;
mod migration;
mod outcall;
mod placement;
mod policy;
mod priority;
mod query;
mod round;
mod routing;
mod scheduler;
mod scope;
mod state;
mod stepping;
mod stored;
mod stream;

pub use amendment::Amendment;
pub use canister::Canister;
pub use canister::summary::Summary;
pub use event::{Attention, Credit, Event, Observer, Round, Wait};
pub use history::{IngressRecord, IngressStatus};
pub use ingress::{address_of, effective_canister};
pub use management::{canister_id_record, service as management_service};
pub use migration::Move;
pub use outcall::{Fetch, Fetched, HttpResponse, Outcall};
pub use policy::{Fate, Mainnet, Policy};
pub use query::{Interrupted, Query, Runner, Step};
pub use round::{Block, Effort, MAX_CROWD, Runtime, read_crowd};
pub use state::{Metrics, State};
pub use stepping::Stimulus;
pub use stored::MemoryId;
pub use stream::{Offered, Slice};
