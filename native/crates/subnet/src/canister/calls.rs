//! The calls that a canister is serving and the calls that it awaits, with the slot that each
//! reserves for its response.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cannery_engine::{Closure, RESPONSE_RESERVATION};
use cannery_protocol::{Cause, Cycles, Principal, QUEUE_CAPACITY, Response, Time};
use serde::{Deserialize, Serialize};

use crate::call::{Origin, Route, overdue_at};

/// A call being served. It lasts until it is answered and none of its own calls is open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallContext {
    pub origin: Origin,
    /// Attached, and not yet accepted.
    pub cycles: Cycles,
    pub answered: bool,
    pub instructions: u64,
    pub open_calls: u32,
    /// The code that made its calls is gone, so their callbacks will not run.
    pub orphaned: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Callback {
    pub cause: Cause,
    pub context: u64,
    pub callee: Principal,
    pub deadline: Option<Time>,
    pub on_reply: Closure,
    pub on_reject: Closure,
    pub on_cleanup: Option<Closure>,
    pub prepaid_execution: Cycles,
    /// For the largest response, at the prices of the subnet that the call was made from.
    pub prepaid_response: Cycles,
    /// Its one response is in the input queue.
    pub has_response: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Calls {
    pub contexts: BTreeMap<u64, CallContext>,
    callbacks: BTreeMap<u64, Callback>,
    deadlines: BTreeSet<(Time, u64)>,
    /// Open calls by callee, and requests queued or unanswered by caller.
    awaited: Arc<BTreeMap<Principal, u32>>,
    owed: BTreeMap<Principal, u32>,
    /// How many of either kind must be able to hold the largest response.
    guaranteed: u64,
    next_number: u64,
}

impl CallContext {
    pub fn new(origin: Origin, cycles: Cycles) -> Self {
        Self { origin, cycles, answered: false, instructions: 0, open_calls: 0, orphaned: false }
    }
}

impl Calls {
    /// Contexts and callbacks are numbered from one sequence.
    pub fn next_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number
    }

    pub fn awaited(&self) -> &Arc<BTreeMap<Principal, u32>> {
        &self.awaited
    }

    pub fn callbacks(&self) -> u64 {
        self.callbacks.len() as u64
    }

    pub fn prepaid_for_responses(&self) -> Cycles {
        self.callbacks.values().map(|callback| callback.prepaid_response).sum()
    }

    pub fn prepaid_for_callbacks(&self) -> Cycles {
        self.callbacks.values().map(|callback| callback.prepaid_execution).sum()
    }

    pub fn guaranteed_bytes(&self) -> u64 {
        self.guaranteed * RESPONSE_RESERVATION
    }

    pub fn register(&mut self, callback: Callback) {
        let number = callback.cause.call.number;
        *Arc::make_mut(&mut self.awaited).entry(callback.callee).or_default() += 1;
        match callback.deadline {
            Some(deadline) => drop(self.deadlines.insert((deadline, number))),
            None => self.guaranteed += 1,
        }
        self.callbacks.insert(number, callback);
    }

    /// Lets a response into its slot. `None` if another got there first, as a timeout does, or if
    /// it is for an earlier canister of the same id.
    pub fn claim_slot(&mut self, response: &Response) -> Option<&Callback> {
        let number = response.cause.call.number;
        let callback = self.callbacks.get_mut(&number).filter(|callback| {
            !callback.has_response
                && (callback.cause, callback.callee, callback.deadline)
                    == (response.cause, response.responder, response.deadline)
        })?;
        callback.has_response = true;
        if let Some(deadline) = callback.deadline {
            self.deadlines.remove(&(deadline, number));
        }
        Some(callback)
    }

    pub fn callback(&self, cause: Cause) -> Option<&Callback> {
        self.callbacks.get(&cause.call.number)
    }

    pub fn unregister(&mut self, cause: Cause) -> Callback {
        let callback = self.callbacks.remove(&cause.call.number).expect("responses have slots");
        release(Arc::make_mut(&mut self.awaited), callback.callee);
        self.guaranteed -= u64::from(callback.deadline.is_none());
        callback
    }

    pub fn bounded_waits(&self) -> impl Iterator<Item = Cause> {
        self.deadlines.iter().map(|(_, number)| self.callbacks[number].cause)
    }

    /// The bounded wait that ends first, and when.
    pub fn next_timeout(&self) -> Option<(Time, Cause)> {
        let (deadline, number) = self.deadlines.first()?;
        Some((overdue_at(*deadline), self.callbacks[number].cause))
    }

    pub fn has_slot_for(&self, caller: Principal) -> bool {
        self.owed.get(&caller).is_none_or(|&count| count < QUEUE_CAPACITY)
    }

    /// Reserves the slot for answering a request.
    pub fn owe(&mut self, origin: &Origin) {
        *self.owed.entry(origin.caller).or_default() += 1;
        self.guaranteed += u64::from(origin.deadline().is_none());
    }

    /// Frees that slot, if the call came from a canister.
    pub fn discharge(&mut self, origin: &Origin) {
        if let Route::Canister { deadline } = origin.route {
            release(&mut self.owed, origin.caller);
            self.guaranteed -= u64::from(deadline.is_none());
        }
    }
}

fn release(counts: &mut BTreeMap<Principal, u32>, key: Principal) {
    match counts.get_mut(&key) {
        Some(count) if *count > 1 => *count -= 1,
        _ => drop(counts.remove(&key)),
    }
}
