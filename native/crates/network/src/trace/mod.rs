//! An observer: the tree of calls that one user's call set off, and what it cost.

mod bill;
mod recorder;
mod tree;

use std::sync::Arc;
use std::time::Duration;

use cannery_protocol::{Answer, Cause, Cycles, Ingress, MANAGEMENT, Reject, RequestId, Time};
use cannery_subnet::{Event, Observer, Round};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::bill::Bill;
pub use self::bill::reprice;
pub use self::recorder::{Recorder, TRACE_BYTES, Tap};
use self::tree::{Moment, Tree};

/// What keeping an entry costs besides its bytes.
const ENTRY_BYTES: usize = 400;
const USAGE_BYTES: usize = 100;
const FRAME_BYTES: usize = 32;
const ABRIDGED_BYTES: usize = 4096;

/// Shared between whoever made the call and the network that is running it.
pub type SharedTrace = Arc<Mutex<Trace>>;

/// A served subnet sees only its own part of a tree. The gateway puts the parts together.
#[derive(Clone, Default)]
pub struct Trace {
    pub answer: Option<Answer>,
    /// The subnet that the user's call went to.
    pub subnet: usize,
    pub request_id: Option<RequestId>,
    submitted_at: Option<Time>,
    /// When the user had the certified answer.
    answered_at: Option<Time>,
    /// `None` with tracing off.
    story: Option<Story>,
}

#[derive(Clone, Default)]
struct Story {
    /// Over the whole tree. While calls are open, the cycles include what is prepaid for them.
    instructions: u64,
    cycles: Cycles,
    bill: Bill,
    tree: Tree,
    round: Option<Round>,
    steps: u64,
    /// A tree can go on for ever. Past this many more bytes, only the totals and the bill are kept.
    room: Option<usize>,
}

impl Trace {
    pub fn new(capacity_bytes: usize) -> Self {
        let story = Story { room: Some(capacity_bytes), ..Story::default() };
        Self { story: Some(story), ..Self::default() }
    }

    pub(crate) fn submitted(self, subnet: usize, time: Time) -> Self {
        Self { subnet, submitted_at: Some(time), ..self }
    }

    /// Observes what the user learns `now` of that round.
    pub(crate) fn learn(&mut self, event: Event, round: Option<Round>, now: Time) {
        if let Some(story) = &mut self.story {
            story.round = round;
        }
        self.observe(event);
        if self.answer.is_some() {
            self.answered_at.get_or_insert(now);
        }
    }

    pub fn costs(&self) -> Option<(u64, Cycles)> {
        self.story.as_ref().map(|story| (story.instructions, story.cycles))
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

    /// When its first call was made, if that was on this subnet.
    pub(crate) fn began_at(&self) -> Option<Time> {
        self.story.as_ref()?.tree.began_at()
    }

    pub(crate) fn is_all_answered(&self) -> bool {
        self.story.as_ref().is_some_and(|story| story.tree.is_all_answered())
    }

    pub(crate) fn involves(&self, canister: cannery_protocol::Principal) -> bool {
        self.story.as_ref().is_some_and(|it| it.bill.has(canister) || it.tree.reaches(canister))
    }

    /// A line for a list of calls.
    pub(crate) fn headline(&self) -> Option<Value> {
        let story = self.story.as_ref()?;
        let mut line = story.tree.headline()?;
        line["request_id"] = self.request_id.map(hex::encode).into();
        line["instructions"] = story.instructions.into();
        line["cycles"] = story.cycles.0.to_string().into();
        Some(line)
    }

    /// Bytes are hex, and cycles are text because JSON's numbers stop short of them.
    pub fn to_json(&self) -> Option<Value> {
        let Story { instructions, cycles, bill, tree, room, .. } = self.story.as_ref()?;
        let mut document = json!({
            "request_id": self.request_id.map(hex::encode),
            "instructions": instructions,
            "cycles": cycles.0.to_string(),
            "submitted_ns": self.submitted_at,
            "answered_ns": self.answered_at,
            "complete": room.is_some(),
        });
        // The macro would copy these.
        document["calls"] = tree.to_json();
        (document["bill"], document["tariffs"]) = bill.to_json();
        document["usage"] = room.map(|_| bill.usage()).into();
        Some(document)
    }
}

impl Observer for Trace {
    fn observe(&mut self, event: Event) {
        if let Event::Answered { cause, answer, .. } = &event
            && cause.call == cause.root
        {
            self.answer = Some(answer.clone());
        }
        if let Some(story) = &mut self.story {
            story.observe(event);
        }
    }
}

impl Story {
    fn observe(&mut self, event: Event) {
        match event {
            Event::Round(round) => self.round = Some(round),
            Event::Ran { instructions, .. } | Event::Worked { instructions, .. } => {
                self.instructions += instructions;
            }
            Event::Charged { cycles, .. } => self.cycles += cycles,
            Event::Refunded { cycles, .. } => self.cycles -= cycles,
            _ => {}
        }
        let Some(cause) = event.cause() else { return };
        let bytes = weight(&event).or((!self.tree.has(cause)).then_some(ENTRY_BYTES));
        self.room = self.room.and_then(|room| room.checked_sub(bytes.unwrap_or(0)));
        let fits = bytes.is_none() || self.room.is_some();
        if let Some(round) = &self.round {
            self.bill.enter(&event, round, fits);
        }
        let event = if fits { Some(event) } else { abridged(event, cause) };
        if let Some(event) = event {
            self.steps += 1;
            self.tree.add(cause, event, self.round.map(|round| Moment { round, step: self.steps }));
        }
    }
}

/// However large a call is, its own beginning and end are kept, so that it can be listed.
fn abridged(mut event: Event, cause: Cause) -> Option<Event> {
    match &mut event {
        _ if cause.call != cause.root => return None,
        Event::Called { arg: blob, .. } | Event::Answered { answer: Ok(blob), .. } => {
            *blob = blob[..blob.len().min(ABRIDGED_BYTES)].into();
        }
        Event::Answered { answer: Err(Reject { message, .. }), .. } => {
            *message = message[..message.floor_char_boundary(ABRIDGED_BYTES)].into();
        }
        _ => return None,
    }
    Some(event)
}

/// `None` for an event that only changes what is kept already.
fn weight(event: &Event) -> Option<usize> {
    let bytes = match event {
        Event::Called { arg: blob, .. }
        | Event::Printed { text: blob, .. }
        | Event::Answered { answer: Ok(blob), .. } => blob.len(),
        Event::Answered { answer: Err(reject), .. } => reject.message.len(),
        Event::Ran { readings, .. } => {
            let frames = readings.profile.as_ref().map_or(0, |it| it.len());
            readings.failure.as_ref().map_or(0, String::len) + FRAME_BYTES * frames
        }
        Event::Used { .. } => return Some(USAGE_BYTES),
        _ => return None,
    };
    Some(ENTRY_BYTES + bytes)
}
