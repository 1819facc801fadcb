//! The seam for choices: wherever mainnet could go more than one way, the subnet asks a policy.

use cannery_protocol::{Message, Principal};

/// Every method defaults to what mainnet does when nothing goes wrong.
pub trait Policy {
    /// `order` holds the canisters that have work, by priority. Reorder them, or leave some out.
    fn schedule(&self, _order: &mut Vec<Principal>) {}

    /// What becomes of a message on its way from one canister to another.
    fn fate(&self, _message: &Message) -> Fate {
        Fate::Deliver
    }
}

/// A fate that mainnet could not give a message is taken as `Deliver`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Deliver,
    /// Keep it in transit, and the requests that must stay behind it, and ask again.
    Hold,
    /// Turn a request back as if the callee's queue were full.
    Reject,
    /// End a bounded wait now. A request still goes on to its callee.
    TimeOut,
}

pub struct Mainnet;

impl Policy for Mainnet {}
