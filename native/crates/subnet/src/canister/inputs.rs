//! A canister's input queues: one for ingress, and one for each canister that has sent to it.

use std::collections::{BTreeMap, VecDeque};

use cannery_protocol::{Cause, Cycles, Principal, Response, Time};
use serde::{Deserialize, Serialize};

use crate::call::Call;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Input {
    Call(Call),
    Response(Response),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    #[default]
    Local,
    Ingress,
    Remote,
}

/// Sources take turns, and so do the senders within a source.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inputs {
    ingress: VecDeque<Input>,
    queues: BTreeMap<Principal, VecDeque<Input>>,
    local_senders: VecDeque<Principal>,
    remote_senders: VecDeque<Principal>,
    next: Source,
    /// No queued call goes stale before this.
    stale_at: Option<Time>,
    best_effort_bytes: u64,
}

impl Input {
    fn sender(&self) -> Principal {
        match self {
            Self::Call(call) => call.origin.caller,
            Self::Response(response) => response.responder,
        }
    }

    pub fn into_call(self) -> Option<Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }

    pub fn cause(&self) -> Cause {
        match self {
            Self::Call(call) => call.origin.cause,
            Self::Response(response) => response.cause,
        }
    }

    pub fn cycles(&self) -> Cycles {
        match self {
            Self::Call(call) => call.cycles,
            Self::Response(response) => response.refund,
        }
    }

    /// Zero for a message that is not part of a bounded wait.
    pub fn best_effort_bytes(&self) -> u64 {
        match self {
            Self::Call(call) if call.origin.deadline().is_some() => {
                (call.method.len() + call.arg.len()) as u64
            }
            Self::Response(response) if response.deadline.is_some() => response.payload_bytes(),
            _ => 0,
        }
    }
}

impl Inputs {
    pub fn is_empty(&self) -> bool {
        self.ingress.is_empty() && self.queues.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Input> {
        self.ingress.iter().chain(self.queues.values().flatten())
    }

    pub fn best_effort_bytes(&self) -> u64 {
        self.best_effort_bytes
    }

    pub fn push(&mut self, input: Input, source: Source) {
        self.best_effort_bytes += input.best_effort_bytes();
        if let Input::Call(call) = &input {
            self.stale_at = Some(self.stale_at.unwrap_or(Time::NEVER).min(call.origin.stale_at()));
        }
        let senders = match source {
            Source::Ingress => return self.ingress.push_back(input),
            Source::Local => &mut self.local_senders,
            Source::Remote => &mut self.remote_senders,
        };
        let queue = self.queues.entry(input.sender()).or_default();
        if queue.is_empty() {
            senders.push_back(input.sender());
        }
        queue.push_back(input);
    }

    /// The next input that `can_run`. A sender's queue waits for as long as its head cannot.
    pub fn pop(&mut self, can_run: impl Fn(&Input) -> bool) -> Option<Input> {
        let input = (0..3).find_map(|_| {
            let (source, following) = match self.next {
                Source::Local => (Some(&mut self.local_senders), Source::Ingress),
                Source::Ingress => (None, Source::Remote),
                Source::Remote => (Some(&mut self.remote_senders), Source::Local),
            };
            self.next = following;
            let Some(senders) = source else {
                return self.ingress.remove(self.ingress.iter().position(&can_run)?);
            };
            let place = senders.iter().position(|sender| can_run(&self.queues[sender][0]))?;
            let sender = senders.remove(place)?;
            let queue = self.queues.get_mut(&sender)?;
            let input = queue.pop_front();
            match queue.is_empty() {
                true => drop(self.queues.remove(&sender)),
                false => senders.push_back(sender),
            }
            input
        })?;
        self.best_effort_bytes -= input.best_effort_bytes();
        if self.is_empty() {
            self.stale_at = None;
        }
        Some(input)
    }

    pub fn may_hold_stale_calls(&self, now: Time) -> bool {
        self.stale_at.is_some_and(|time| time <= now)
    }

    /// Removes the calls that are too old to start.
    pub fn take_stale_calls(&mut self, now: Time) -> Vec<Call> {
        if !self.may_hold_stale_calls(now) {
            return Vec::new();
        }
        let stale =
            self.take(|input| matches!(input, Input::Call(call) if call.origin.stale_at() <= now));
        stale.into_iter().filter_map(Input::into_call).collect()
    }

    /// Removes the inputs that are `wanted`.
    pub fn take(&mut self, mut wanted: impl FnMut(&Input) -> bool) -> Vec<Input> {
        let mut taken = Vec::new();
        for queue in std::iter::once(&mut self.ingress).chain(self.queues.values_mut()) {
            let (gone, kept): (VecDeque<_>, _) = queue.drain(..).partition(&mut wanted);
            taken.extend(gone);
            *queue = kept;
        }
        self.queues.retain(|_, queue| !queue.is_empty());
        self.local_senders.retain(|sender| self.queues.contains_key(sender));
        self.remote_senders.retain(|sender| self.queues.contains_key(sender));
        self.best_effort_bytes -= taken.iter().map(Input::best_effort_bytes).sum::<u64>();
        self.stale_at = (self.iter())
            .filter_map(|input| if let Input::Call(call) = input { Some(call) } else { None })
            .map(|call| call.origin.stale_at())
            .min();
        taken
    }
}
