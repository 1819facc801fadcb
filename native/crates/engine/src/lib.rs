//! Runs one message on one canister's Wasm and returns its outcome.
//!
//! A module is validated as on mainnet, instrumented to count instructions and mark the memory it
//! touches, and compiled. Running it changes nothing: the state goes in as a value and the new
//! state comes out in the [`Outcome`]. The engine knows nothing of queues or other canisters.

mod api;
mod cache;
mod context;
mod costs;
mod engine;
mod error;
mod footprint;
mod host;
mod instance;
mod instrument;
mod invocation;
mod mapping;
mod marks;
mod meter;
mod module;
mod probe;
mod procedure;
mod reads;
mod sliced;
mod stand_in;
mod state;
mod stored;
mod warm;

pub use cache::CodeCache;
pub use context::Context;
pub use engine::Engine;
pub use error::Error;
pub use invocation::{
    Budget, CanisterView, Certificate, Changes, Closure, Entry, Invocation, MessageView, Outcome,
    OutgoingCall, RESPONSE_RESERVATION, Room,
};
pub use module::{Hook, Metadata, MethodKind, Module, read_metadata};
pub use probe::{Covered, Frame, Frames, Readings};
pub use procedure::{Guest, Halt, Import, Limits, Procedure, Procedures, Returned, Services};
pub use reads::Reads;
pub use sliced::{Paused, Progress, finish};
pub use stand_in::{Cue, Performance, Understudy};
pub use state::{Global, Memory, WasmState};
pub use stored::Parts;

/// Changes when a message could come out differently, or a state hash differently. Block logs and
/// checkpoints record it.
pub const VERSION: u32 = 1;
