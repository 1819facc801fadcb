//! Follows the calls of a network in this process.

use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_protocol::{Blob, MANAGEMENT, Principal, Time};
use cannery_subnet::{Attention, Event, Observer, Round};

use super::SharedTrace;

/// Hands each event to the trace of the user's call that caused it.
#[derive(Default)]
pub struct Recorder {
    /// By the number of the ingress message.
    pub open: BTreeMap<u64, SharedTrace>,
    /// Every print, if someone wants them.
    pub prints: Option<Vec<(Principal, Blob)>>,
    pub now: Time,
    /// Only answers are wanted.
    pub is_off: bool,
    round: Option<Round>,
    /// How many were open when they were last looked through.
    kept: usize,
}

impl Recorder {
    pub fn note_print(&mut self, canister: Principal, text: &Blob) {
        if let Some(prints) = &mut self.prints {
            prints.push((canister, text.clone()));
        }
    }

    /// Lets go of traces that can gain nothing more, or that nobody else holds.
    pub fn tidy(&mut self, is_silent: bool) {
        if is_silent {
            while self.open.pop_last().is_some() {}
            self.kept = 0;
        } else if self.open.len() > 2 * self.kept + 64 {
            self.open.retain(|_, trace| Arc::strong_count(trace) > 1);
            self.kept = self.open.len();
        }
    }
}

impl Observer for Recorder {
    fn observe(&mut self, event: Event) {
        match &event {
            Event::Round(round) => self.round = Some(*round),
            Event::Printed { canister, text, .. } => self.note_print(*canister, text),
            _ => {}
        }
        if let Some(cause) = event.cause()
            && cause.root.issuer == MANAGEMENT
            && let Some(trace) = self.open.get(&cause.root.number)
        {
            trace.lock().learn(event, self.round, self.now);
        }
    }

    fn attention(&self) -> Attention {
        if self.is_off && self.prints.is_none() {
            Attention::Answers
        } else {
            Attention::Everything
        }
    }
}
