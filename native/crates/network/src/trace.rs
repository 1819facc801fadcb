//! The first observer: the tree of calls that one user's call set off, and what it cost.

use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_engine::Context;
use cannery_protocol::{
    Answer, Blob, CallId, Cause, Cycles, Ingress, MANAGEMENT, Principal, Reject,
};
use cannery_subnet::{Event, Observer};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// What keeping a call or a print costs besides its bytes.
const ENTRY_BYTES: usize = 400;

/// Shared between whoever made the call and the network that is running it.
pub type SharedTrace = Arc<Mutex<Trace>>;

#[derive(Clone)]
pub struct Trace {
    pub answer: Option<Answer>,
    /// Over the whole tree. While calls are open, the cycles include what is prepaid for them.
    pub instructions: u64,
    pub cycles: Cycles,
    /// In the order they were made, so the user's own call is first.
    calls: Vec<Traced>,
    places: BTreeMap<CallId, usize>,
    /// A tree can go on for ever. Past this many more bytes, only the totals are kept.
    room: Option<usize>,
}

#[derive(Clone)]
struct Traced {
    parent: Option<usize>,
    caller: Principal,
    callee: Principal,
    method: Arc<str>,
    arg: Blob,
    attached: Cycles,
    refund: Cycles,
    answer: Option<Answer>,
    instructions: u64,
    cycles: Cycles,
    executions: Vec<(Context, u64, bool)>,
    prints: Vec<Blob>,
}

impl Trace {
    pub fn new(capacity_bytes: usize) -> Self {
        Self {
            answer: None,
            instructions: 0,
            cycles: Cycles::ZERO,
            calls: Vec::new(),
            places: BTreeMap::new(),
            room: Some(capacity_bytes),
        }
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
        let complete = self.room.is_some();
        json!({ "instructions": instructions, "cycles": cycles, "complete": complete, "calls": calls })
            .to_string()
    }

    fn has_room_for(&mut self, bytes: usize) -> bool {
        self.room = self.room.and_then(|room| room.checked_sub(ENTRY_BYTES + bytes));
        self.room.is_some()
    }

    fn place(&self, call: CallId, root: CallId) -> Option<usize> {
        if call == root {
            (!self.calls.is_empty()).then_some(0)
        } else {
            self.places.get(&call).copied()
        }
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
        if bytes.is_some_and(|bytes| !self.has_room_for(bytes)) {
            return;
        }
        if let Event::Called { parent, caller, callee, method, arg, cycles, .. } = event {
            let parent = parent.and_then(|parent| self.place(parent, cause.root));
            if parent.is_some() {
                self.places.insert(cause.call, self.calls.len());
            }
            return self.calls.push(Traced {
                parent,
                caller,
                callee,
                method,
                arg,
                attached: cycles,
                refund: Cycles::ZERO,
                answer: None,
                instructions: 0,
                cycles: Cycles::ZERO,
                executions: Vec::new(),
                prints: Vec::new(),
            });
        }
        let Some(place) = self.place(cause.call, cause.root) else { return };
        let call = &mut self.calls[place];
        match event {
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
            Event::Called { .. } | Event::Minted { .. } | Event::Lost { .. } => {}
        }
    }
}

impl Traced {
    /// Bytes are hex, and cycles are text because JSON's numbers stop short of them.
    fn to_json(&self) -> Value {
        let answer = self.answer.as_ref();
        let reject = answer.and_then(|it| it.as_ref().err()).map(|reject| {
            let (code, error_code) = (reject.code() as u8, reject.error.to_string());
            json!({ "code": code, "error_code": error_code, "message": reject.message })
        });
        let execution = |(context, instructions, failed): &(Context, u64, bool)| json!({ "kind": context.to_string(), "instructions": instructions, "failed": failed });
        json!({
            "parent": self.parent,
            "caller": self.caller.to_text(),
            "canister": self.callee.to_text(),
            "method": self.method,
            "arg": hex::encode(&self.arg),
            "reply": answer.and_then(|it| it.as_ref().ok()).map(hex::encode),
            "reject": reject,
            "attached": self.attached.0.to_string(),
            "refund": self.refund.0.to_string(),
            "instructions": self.instructions,
            "cycles": self.cycles.0.to_string(),
            "executions": self.executions.iter().map(execution).collect::<Vec<_>>(),
            "prints": self.prints.iter().map(hex::encode).collect::<Vec<_>>(),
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
}

impl Recorder {
    pub fn note_print(&mut self, canister: Principal, text: &Blob) {
        if let Some(prints) = &mut self.prints {
            prints.push((canister, text.clone()));
        }
    }

    /// Lets go of traces that can gain nothing more, or that nobody else holds.
    pub fn tidy(&mut self, state: &cannery_subnet::State) {
        if !state.has_messages() && state.next_timeout().is_none() {
            while self.open.pop_last().is_some() {}
        } else if state.height().is_multiple_of(64) {
            self.open.retain(|_, trace| Arc::strong_count(trace) > 1);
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
            trace.lock().observe(event);
        }
    }
}
