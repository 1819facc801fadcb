//! The seam for watching a subnet. Observers are told everything and can change nothing.

use std::sync::Arc;

use cannery_engine::{Context, Readings};
use cannery_protocol::{
    Answer, Blob, CallId, Cause, Cycles, Fee, Ingress, Principal, Tariff, Time, Usage,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub enum Event {
    /// Where and when the events that follow happened.
    Round(Round),
    /// A call was made. One without a parent came from a user, or is a system task.
    Called {
        cause: Cause,
        parent: Option<CallId>,
        caller: Principal,
        callee: Principal,
        method: Arc<str>,
        arg: Blob,
        cycles: Cycles,
    },
    /// Wasm ran for a call: its method, a callback, or a stage of an install.
    Ran {
        cause: Cause,
        canister: Principal,
        context: Context,
        instructions: u64,
        failed: bool,
        /// Whether the state that it ended in was kept.
        committed: bool,
        readings: Readings,
    },
    /// Instructions were billed for work that is not Wasm, such as compiling.
    Worked {
        cause: Cause,
        instructions: u64,
    },
    Printed {
        cause: Cause,
        canister: Principal,
        text: Blob,
    },
    /// The answer that the caller gets. Each call has exactly one.
    Answered {
        cause: Cause,
        answer: Answer,
        refund: Cycles,
    },
    /// Rent has no cause.
    Charged {
        cause: Option<Cause>,
        canister: Principal,
        fee: Fee,
        cycles: Cycles,
    },
    /// The unused part of a prepayment came back.
    Refunded {
        cause: Cause,
        canister: Principal,
        fee: Fee,
        cycles: Cycles,
    },
    /// What the charges are for. It is told also where it is free.
    Used {
        cause: Cause,
        canister: Principal,
        usage: Usage,
    },
    Credited {
        cause: Cause,
        canister: Principal,
        credit: Credit,
        cycles: Cycles,
    },
    /// A call, or the answer to it, was in its canister's queue at the end of a round.
    Waited {
        cause: Cause,
        reason: Wait,
    },
    /// A composite query called a canister on another subnet, which it cannot reach.
    Unreachable {
        cause: Cause,
    },
    /// Too few nodes had the same response to an outcall.
    Disagreed {
        cause: Cause,
        difference: String,
    },
    /// A bounded-wait message was dropped with these cycles on it.
    Lost {
        cause: Cause,
        cycles: Cycles,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub subnet: usize,
    pub tariff: Tariff,
    pub height: u64,
    pub time: Time,
}

/// Where cycles that enter a balance come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credit {
    Minted,
    /// From a call that another made.
    Received,
    /// From a call that the canister attached them to.
    Returned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// Other canisters had every core.
    Cores,
    /// Its canister was busy with earlier work.
    Queue,
    /// Its canister has written more than its share, and sits out rounds to make up for it.
    Writes,
    /// The whole subnet has written all that it may until its next checkpoint.
    SubnetWrites,
}

impl Event {
    pub fn from_user(cause: Cause, ingress: &Ingress) -> Self {
        Self::Called {
            cause,
            parent: None,
            caller: ingress.sender,
            callee: ingress.receiver,
            method: ingress.method.clone(),
            arg: ingress.arg.clone(),
            cycles: Cycles::ZERO,
        }
    }

    pub fn cause(&self) -> Option<Cause> {
        match *self {
            Self::Round(_) => None,
            Self::Charged { cause, .. } => cause,
            Self::Called { cause, .. }
            | Self::Ran { cause, .. }
            | Self::Worked { cause, .. }
            | Self::Printed { cause, .. }
            | Self::Answered { cause, .. }
            | Self::Refunded { cause, .. }
            | Self::Used { cause, .. }
            | Self::Credited { cause, .. }
            | Self::Waited { cause, .. }
            | Self::Unreachable { cause }
            | Self::Disagreed { cause, .. }
            | Self::Lost { cause, .. } => Some(cause),
        }
    }
}

/// Events that an observer has no wish for are not even made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attention {
    Nothing,
    /// Only how each user's call ends.
    Answers,
    Everything,
}

pub trait Observer {
    fn observe(&mut self, event: Event);

    fn attention(&self) -> Attention {
        Attention::Everything
    }
}

/// Nobody.
impl Observer for () {
    fn observe(&mut self, _: Event) {}

    fn attention(&self) -> Attention {
        Attention::Nothing
    }
}

impl Observer for Vec<Event> {
    fn observe(&mut self, event: Event) {
        self.push(event);
    }
}
