//! The first observer: the tree of calls that one user's call set off, and what it cost.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cannery_engine::Context;
use cannery_protocol::{
    Answer, Blob, CallId, Cause, Cycles, Ingress, MANAGEMENT, Principal, Reject, Time,
};
use cannery_subnet::{Event, Observer, Wait};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// What keeping a call or a print costs besides its bytes.
const ENTRY_BYTES: usize = 400;

/// Shared between whoever made the call and the network that is running it.
pub type SharedTrace = Arc<Mutex<Trace>>;

/// A served subnet sees only its own part of a tree. The gateway puts the parts together.
#[derive(Clone)]
pub struct Trace {
    pub answer: Option<Answer>,
    /// Over the whole tree. While calls are open, the cycles include what is prepaid for them.
    pub instructions: u64,
    pub cycles: Cycles,
    /// The subnet that the user's call went to.
    pub subnet: usize,
    submitted_at: Option<Time>,
    /// When the user had the certified answer.
    answered_at: Option<Time>,
    /// In the order they were first heard of, but the user's own call is always first.
    calls: Vec<Traced>,
    places: BTreeMap<CallId, usize>,
    /// A tree can go on for ever. Past this many more bytes, only the totals are kept.
    room: Option<usize>,
}

#[derive(Clone)]
struct Traced {
    id: CallId,
    made: Option<Made>,
    refund: Cycles,
    answer: Option<Answer>,
    instructions: u64,
    cycles: Cycles,
    executions: Vec<(Context, u64, bool)>,
    prints: Vec<Blob>,
    /// In rounds.
    waits: BTreeMap<Wait, u64>,
    is_unreachable: bool,
    /// Where the responses to an outcall differ.
    difference: Option<String>,
}

#[derive(Clone)]
struct Made {
    parent: Option<CallId>,
    caller: Principal,
    callee: Principal,
    method: Arc<str>,
    arg: Blob,
    attached: Cycles,
}

impl Trace {
    pub fn new(capacity_bytes: usize) -> Self {
        Self {
            answer: None,
            instructions: 0,
            cycles: Cycles::ZERO,
            subnet: 0,
            submitted_at: None,
            answered_at: None,
            calls: Vec::new(),
            places: BTreeMap::new(),
            room: Some(capacity_bytes),
        }
    }

    pub(crate) fn submitted(self, subnet: usize, time: Time) -> Self {
        Self { subnet, submitted_at: Some(time), ..self }
    }

    /// Observes what the user learns `now`.
    pub(crate) fn learn(&mut self, event: Event, now: Time) {
        self.observe(event);
        if self.answer.is_some() {
            self.answered_at.get_or_insert(now);
        }
    }

    pub fn latency(&self) -> Option<Duration> {
        Some(self.answered_at?.since(self.submitted_at?))
    }

    /// The whole story of a call that no node would take.
    pub(crate) fn refuse(&mut self, ingress: &Ingress, reject: Reject) {
        let cause = Cause::root(MANAGEMENT, 0);
        self.observe(Event::from_user(cause, ingress));
        self.observe(Event::Answered { cause, answer: Err(reject), refund: Cycles::ZERO });
    }

    /// The calls are a flat list, each naming its parent, since a tree may be thousands deep.
    pub fn to_json(&self) -> String {
        let calls: Vec<Value> = self.calls.iter().map(Traced::to_json).collect();
        let (instructions, cycles) = (self.instructions, self.cycles.0.to_string());
        json!({
            "instructions": instructions,
            "cycles": cycles,
            "submitted_ns": self.submitted_at,
            "answered_ns": self.answered_at,
            "number": self.calls.first().map(|root| root.id.number),
            "complete": self.room.is_some(),
            "calls": calls,
        })
        .to_string()
    }

    fn has_room_for(&mut self, bytes: usize) -> bool {
        self.room = self.room.and_then(|room| room.checked_sub(ENTRY_BYTES + bytes));
        self.room.is_some()
    }

    fn call(&mut self, Cause { root, call }: Cause) -> &mut Traced {
        if self.calls.is_empty() {
            self.calls.push(Traced::new(root));
        }
        let next = self.calls.len();
        let place = if call == root { 0 } else { *self.places.entry(call).or_insert(next) };
        if place == next {
            self.calls.push(Traced::new(call));
        }
        &mut self.calls[place]
    }

    fn add_to_totals(&mut self, event: &Event) {
        match event {
            Event::Ran { instructions, .. } | Event::Worked { instructions, .. } => {
                self.instructions += instructions;
            }
            Event::Charged { cycles, .. } => self.cycles += *cycles,
            Event::Refunded { cycles, .. } => self.cycles -= *cycles,
            Event::Answered { cause, answer, .. } if cause.call == cause.root => {
                self.answer = Some(answer.clone());
            }
            _ => {}
        }
    }
}

impl Observer for Trace {
    fn observe(&mut self, event: Event) {
        let Some(cause) = event.cause() else { return };
        self.add_to_totals(&event);
        let bytes = match &event {
            Event::Called { arg: blob, .. }
            | Event::Printed { text: blob, .. }
            | Event::Answered { answer: Ok(blob), .. } => Some(blob.len()),
            Event::Answered { answer: Err(reject), .. } => Some(reject.message.len()),
            Event::Ran { .. } => Some(0),
            _ => None,
        };
        let is_known = cause.call == cause.root || self.places.contains_key(&cause.call);
        if bytes.or((!is_known).then_some(0)).is_some_and(|bytes| !self.has_room_for(bytes)) {
            return;
        }
        let call = self.call(cause);
        match event {
            Event::Called { parent, caller, callee, method, arg, cycles: attached, .. } => {
                call.made = Some(Made { parent, caller, callee, method, arg, attached });
            }
            Event::Waited { reason, .. } => *call.waits.entry(reason).or_default() += 1,
            Event::Unreachable { .. } => call.is_unreachable = true,
            Event::Disagreed { difference, .. } => call.difference = Some(difference),
            Event::Ran { context, instructions, failed, .. } => {
                call.instructions += instructions;
                call.executions.push((context, instructions, failed));
            }
            Event::Worked { instructions, .. } => call.instructions += instructions,
            Event::Printed { text, .. } => call.prints.push(text),
            Event::Answered { answer, refund, .. } => {
                (call.answer, call.refund) = (Some(answer), refund)
            }
            Event::Charged { cycles, .. } => call.cycles += cycles,
            Event::Refunded { cycles, .. } => call.cycles -= cycles,
            Event::Minted { .. } | Event::Lost { .. } => {}
        }
    }
}

fn name(call: CallId) -> String {
    format!("{}/{}", call.issuer, call.number)
}

impl Traced {
    fn new(id: CallId) -> Self {
        Self {
            id,
            made: None,
            refund: Cycles::ZERO,
            answer: None,
            instructions: 0,
            cycles: Cycles::ZERO,
            executions: Vec::new(),
            prints: Vec::new(),
            waits: BTreeMap::new(),
            is_unreachable: false,
            difference: None,
        }
    }

    /// Bytes are hex, and cycles are text because JSON's numbers stop short of them.
    fn to_json(&self) -> Value {
        let (made, answer) = (self.made.as_ref(), self.answer.as_ref());
        let reject = answer.and_then(|it| it.as_ref().err()).map(|reject| {
            let (code, error_code) = (reject.code() as u8, reject.error_code());
            json!({ "code": code, "error_code": error_code, "message": reject.message })
        });
        let execution = |(context, instructions, failed): &(Context, u64, bool)| json!({ "kind": context.to_string(), "instructions": instructions, "failed": failed });
        json!({
            "id": name(self.id),
            "parent": made.and_then(|it| it.parent).map(name),
            "caller": made.map(|it| it.caller),
            "canister": made.map(|it| it.callee),
            "method": made.map(|it| &it.method),
            "arg": made.map(|it| hex::encode(&it.arg)),
            "reply": answer.and_then(|it| it.as_ref().ok()).map(hex::encode),
            "reject": reject,
            "attached": made.map(|it| it.attached.0.to_string()),
            "refund": self.refund.0.to_string(),
            "instructions": self.instructions,
            "cycles": self.cycles.0.to_string(),
            "executions": self.executions.iter().map(execution).collect::<Vec<_>>(),
            "prints": self.prints.iter().map(hex::encode).collect::<Vec<_>>(),
            "waits": self.waits,
            "unreachable": self.is_unreachable,
            "difference": self.difference,
        })
    }
}

/// Hands each event to the trace of the user's call that caused it.
#[derive(Default)]
pub struct Recorder {
    /// By the number of the ingress message.
    pub open: BTreeMap<u64, SharedTrace>,
    /// Every print, if someone wants them.
    pub prints: Option<Vec<(Principal, Blob)>>,
    pub now: Time,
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
        if let Event::Printed { canister, text, .. } = &event {
            self.note_print(*canister, text);
        }
        if let Some(cause) = event.cause()
            && cause.root.issuer == MANAGEMENT
            && let Some(trace) = self.open.get(&cause.root.number)
        {
            trace.lock().learn(event, self.now);
        }
    }
}
