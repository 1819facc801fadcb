//! The calls of one trace, and what ran for each.

use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_engine::{Context, Frame, Readings};
use cannery_protocol::{Answer, Blob, CallId, Cause, Cycles, Principal, Time};
use cannery_subnet::{Event, Round, Wait};
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct Tree {
    /// In the order they were first heard of, but the user's own call is always first.
    calls: Vec<Traced>,
    places: BTreeMap<CallId, usize>,
}

#[derive(Clone, Copy)]
pub struct Moment {
    pub round: Round,
    /// Orders what one subnet saw of one trace.
    pub step: u64,
}

#[derive(Clone)]
struct Traced {
    id: CallId,
    made: Option<Made>,
    refund: Cycles,
    answer: Option<Answer>,
    answered: Option<Moment>,
    instructions: u64,
    cycles: Cycles,
    executions: Vec<Execution>,
    prints: Vec<Blob>,
    /// In rounds.
    waits: BTreeMap<Wait, u64>,
    is_unreachable: bool,
    /// Where the responses to an outcall differ.
    difference: Option<String>,
}

#[derive(Clone)]
struct Made {
    at: Option<Moment>,
    parent: Option<CallId>,
    caller: Principal,
    callee: Principal,
    method: Arc<str>,
    arg: Blob,
    attached: Cycles,
}

#[derive(Clone)]
struct Execution {
    at: Option<Moment>,
    canister: Principal,
    context: Context,
    instructions: u64,
    failed: bool,
    committed: bool,
    readings: Readings,
    /// How many prints its call had when it ended.
    prints: usize,
}

impl Tree {
    pub fn has(&self, Cause { root, call }: Cause) -> bool {
        call == root || self.places.contains_key(&call)
    }

    pub fn began_at(&self) -> Option<Time> {
        Some(self.calls.first()?.made.as_ref()?.at?.round.time)
    }

    pub fn is_all_answered(&self) -> bool {
        self.calls.iter().all(|call| call.answer.is_some())
    }

    pub fn reaches(&self, canister: Principal) -> bool {
        self.calls.iter().flat_map(|call| &call.made).any(|made| made.callee == canister)
    }

    fn call(&mut self, Cause { root, call }: Cause) -> &mut Traced {
        if self.calls.is_empty() {
            self.calls = vec![Traced::new(root)];
        }
        let next = self.calls.len();
        let place = if call == root { 0 } else { *self.places.entry(call).or_insert(next) };
        if place == next {
            self.calls.push(Traced::new(call));
        }
        &mut self.calls[place]
    }

    pub fn add(&mut self, cause: Cause, event: Event, at: Option<Moment>) {
        let call = self.call(cause);
        match event {
            Event::Called { parent, caller, callee, method, arg, cycles: attached, .. } => {
                call.made = Some(Made { at, parent, caller, callee, method, arg, attached });
            }
            Event::Waited { reason, .. } => *call.waits.entry(reason).or_default() += 1,
            Event::Unreachable { .. } => call.is_unreachable = true,
            Event::Disagreed { difference, .. } => call.difference = Some(difference),
            Event::Ran { canister, context, instructions, failed, committed, readings, .. } => {
                call.instructions += instructions;
                let prints = call.prints.len();
                call.executions.push(Execution {
                    at,
                    canister,
                    context,
                    instructions,
                    failed,
                    committed,
                    readings,
                    prints,
                });
            }
            Event::Worked { instructions, .. } => call.instructions += instructions,
            Event::Printed { text, .. } => call.prints.push(text),
            Event::Answered { answer, refund, .. } => {
                (call.answer, call.answered, call.refund) = (Some(answer), at, refund)
            }
            Event::Charged { cycles, .. } => call.cycles += cycles,
            Event::Refunded { cycles, .. } => call.cycles -= cycles,
            Event::Round(_) | Event::Used { .. } | Event::Credited { .. } | Event::Lost { .. } => {}
        }
    }

    pub fn headline(&self) -> Option<Value> {
        let root = self.calls.first()?;
        let made = root.made.as_ref()?;
        let (outcome, error_code) = match &root.answer {
            Some(Ok(_)) => ("replied", None),
            Some(Err(reject)) => ("rejected", Some(reject.error_code())),
            None => ("open", None),
        };
        Some(json!({
            "id": root.id.to_string(),
            "caller": made.caller,
            "canister": made.callee,
            "method": made.method,
            "outcome": outcome,
            "error_code": error_code,
            "calls": self.calls.len(),
            "time_ns": made.at?.round.time,
            "height": made.at?.round.height,
        }))
    }

    /// A flat list, in which each names its parent, since a tree may be thousands deep.
    pub fn to_json(&self) -> Value {
        self.calls.iter().map(Traced::to_json).collect()
    }
}

impl Moment {
    fn to_json(self) -> Value {
        let Round { subnet, height, time, .. } = self.round;
        json!({ "subnet": subnet, "height": height, "time_ns": time, "step": self.step })
    }
}

impl Traced {
    fn new(id: CallId) -> Self {
        Self {
            id,
            made: None,
            refund: Cycles::ZERO,
            answer: None,
            answered: None,
            instructions: 0,
            cycles: Cycles::ZERO,
            executions: Vec::new(),
            prints: Vec::new(),
            waits: BTreeMap::new(),
            is_unreachable: false,
            difference: None,
        }
    }

    fn to_json(&self) -> Value {
        let (made, answer) = (self.made.as_ref(), self.answer.as_ref());
        let reject = answer.and_then(|it| it.as_ref().err()).map(|reject| {
            let (code, error_code) = (reject.code() as u8, reject.error_code());
            json!({ "code": code, "error_code": error_code, "message": reject.message })
        });
        let (prints, mut shown) = (self.prints.iter().map(hex::encode).collect::<Vec<_>>(), 0);
        let execution = |it: &Execution| {
            it.to_json(&prints[std::mem::replace(&mut shown, it.prints)..it.prints])
        };
        let executions: Value = self.executions.iter().map(execution).collect();
        let mut call = json!({
            "id": self.id.to_string(),
            "parent": made.and_then(|it| it.parent).map(|it| it.to_string()),
            "caller": made.map(|it| it.caller),
            "canister": made.map(|it| it.callee),
            "method": made.map(|it| &it.method),
            "arg": made.map(|it| hex::encode(&it.arg)),
            "reply": answer.and_then(|it| it.as_ref().ok()).map(hex::encode),
            "reject": reject,
            "attached": made.map(|it| it.attached.0.to_string()),
            "refund": self.refund.0.to_string(),
            "made": made.and_then(|it| it.at).map(Moment::to_json),
            "answered": self.answered.map(Moment::to_json),
            "instructions": self.instructions,
            "cycles": self.cycles.0.to_string(),
            "prints": prints,
            "waits": self.waits,
            "unreachable": self.is_unreachable,
            "difference": self.difference,
        });
        call["executions"] = executions;
        call
    }
}

impl Execution {
    fn to_json(&self, prints: &[String]) -> Value {
        let Readings { pages, pauses, failure, profile } = &self.readings;
        let frame = |it: &Frame| json!([it.parent.map_or(-1, i64::from), it.name, it.instructions]);
        let mut execution = json!({
            "kind": self.context.to_string(),
            "canister": self.canister,
            "instructions": self.instructions,
            "failed": self.failed,
            "committed": self.committed,
            "at": self.at.map(Moment::to_json),
            "rounds": pauses + 1,
            "trap": failure,
            "prints": prints,
            "pages": {
                "regions_accessed": pages.regions_accessed,
                "regions_written": pages.regions_written,
                "changed": pages.stable_pages_written + pages.heap_pages_changed.iter().sum::<u64>(),
                "instructions": self.at.map_or(0, |at| pages.instructions(at.round.tariff.profile)),
            },
        });
        execution["profile"] =
            profile.as_ref().map(|it| it.iter().map(frame).collect::<Value>()).into();
        execution
    }
}
