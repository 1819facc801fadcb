//! Follows the calls of a network in this process.

use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_protocol::{Blob, CallId, MANAGEMENT, MIB, Principal, Time};
use cannery_subnet::{Attention, Event, Observer, Round};
use parking_lot::Mutex;

use super::{SharedTrace, Trace};

/// What one call's trace may hold in this process, as it runs or when it is run again.
pub const TRACE_BYTES: usize = 64 * MIB as usize;

/// Hands each event to the trace of the user's call that caused it.
#[derive(Default)]
pub struct Recorder {
    /// By the number of the ingress message.
    pub open: BTreeMap<u64, SharedTrace>,
    /// Timers and heartbeats have traces only while all are being kept.
    pub tasks: BTreeMap<CallId, SharedTrace>,
    pub tap: Tap,
    pub now: Time,
    round: Option<Round>,
    /// How many were open when they were last looked through.
    kept: usize,
}

/// What the user wants to be told, and what awaits collection. Queries on other threads share it.
#[derive(Clone, Default)]
pub struct Tap(Arc<Mutex<Tapped>>);

#[derive(Default)]
struct Tapped {
    /// Only answers are wanted.
    is_off: bool,
    prints: Option<Vec<(Principal, Blob)>>,
    roots: Option<Vec<SharedTrace>>,
}

impl Tap {
    /// With it off, a call has an answer and nothing more. Calls in flight lose the rest of theirs.
    pub fn set_tracing(&self, is_on: bool) {
        self.0.lock().is_off = !is_on;
    }

    pub fn is_tracing(&self) -> bool {
        !self.0.lock().is_off
    }

    /// The prints since this was last called. The first call only starts collecting them.
    pub fn take_prints(&self) -> Vec<(Principal, Blob)> {
        self.0.lock().prints.replace(Vec::new()).unwrap_or_default()
    }

    /// Whether to hold on to the trace of each call or task that begins.
    pub fn set_keeping(&self, is_on: bool) {
        let roots = &mut self.0.lock().roots;
        *roots = is_on.then(|| roots.take().unwrap_or_default());
    }

    pub fn take_kept(&self) -> Vec<SharedTrace> {
        self.0.lock().roots.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(crate) fn note_print(&self, canister: Principal, text: &Blob) {
        self.0.lock().prints.iter_mut().for_each(|prints| prints.push((canister, text.clone())));
    }

    pub(crate) fn begin(&self, prepare: impl FnOnce(Trace) -> Trace) -> SharedTrace {
        let mut tapped = self.0.lock();
        let trace = if tapped.is_off { Trace::default() } else { Trace::new(TRACE_BYTES) };
        let trace = Arc::new(Mutex::new(prepare(trace)));
        tapped.roots.iter_mut().for_each(|roots| roots.push(trace.clone()));
        trace
    }

    pub(crate) fn attention(&self) -> Attention {
        let tapped = self.0.lock();
        if tapped.is_off && tapped.prints.is_none() {
            Attention::Answers
        } else {
            Attention::Everything
        }
    }
}

impl Recorder {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.tasks.is_empty()
    }

    /// Lets go of traces that can gain nothing more, or that nobody else holds.
    pub fn tidy(&mut self, is_silent: bool) {
        if is_silent {
            while self.open.pop_last().is_some() {}
            self.tasks.clear();
            self.kept = 0;
        } else if self.open.len() + self.tasks.len() > 2 * self.kept + 64 {
            self.open.retain(|_, trace| Arc::strong_count(trace) > 1);
            self.tasks.retain(|_, trace| Arc::strong_count(trace) > 1);
            self.kept = self.open.len() + self.tasks.len();
        }
    }
}

impl Observer for Recorder {
    fn observe(&mut self, event: Event) {
        match &event {
            Event::Round(round) => self.round = Some(*round),
            Event::Printed { canister, text, .. } => self.tap.note_print(*canister, text),
            Event::Called { cause, parent: None, .. }
                if cause.root.issuer != MANAGEMENT && self.tap.0.lock().roots.is_some() =>
            {
                self.tasks.insert(cause.root, self.tap.begin(|trace| trace));
            }
            _ => {}
        }
        let Some(root) = event.cause().map(|cause| cause.root) else { return };
        let trace = match root.issuer {
            MANAGEMENT => self.open.get(&root.number),
            _ => self.tasks.get(&root),
        };
        if let Some(trace) = trace {
            trace.lock().learn(event, self.round, self.now);
        }
    }

    fn attention(&self) -> Attention {
        self.tap.attention()
    }
}
