//! The vocabulary that every other crate shares, and mainnet's figures as data.

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod account;
mod cycles;
pub mod encoding;
mod fees;
mod house_rules;
mod ids;
mod limits;
mod log;
mod message;
mod profile;
mod reject;
mod settings;
mod time;
mod usage;

pub use account::{Account, OutOfCycles, ReservationError};
pub use cycles::Cycles;
pub use fees::{Fee, Fees};
pub use house_rules::HouseRules;
pub use ids::{
    CallId, CanisterRange, Cause, MANAGEMENT, Principal, RequestId, canister_id, canister_index,
};
pub use limits::*;
pub use log::{Log, LogRecord};
pub use message::{Answer, Blob, Ingress, Message, Request, Response, SenderInfo};
pub use profile::{PageCharges, Peer, Profile, SubnetKind, SubnetSpec};
pub use reject::{ErrorCode, Reject, RejectCode};
pub use settings::{Settings, Visibility};
pub use time::Time;
pub use usage::{Pages, Prepaid, Tariff, Usage};
