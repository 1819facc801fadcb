//! Streams between subnets. An entry stays with its sender until the receiver says that it has it,
//! and the receiver counts what it has, so a slice can be offered any number of times.

use std::time::Duration;

use cannery_protocol::{ErrorCode, MIB, Message, SubnetKind, Time};
use imbl::Vector;
use serde::{Deserialize, Serialize};

use crate::migration::Notice;
use crate::scope::Scope;
use crate::state::State;

const MAX_ENTRIES: usize = 10_000;
const MAX_ENTRIES_TO_SYSTEM: usize = 200;
const TARGET_BYTES: u64 = 10 * MIB;
const SLICE_BYTES: u64 = MIB;
/// What an entry takes besides its payload.
const ENTRY_BYTES: u64 = 100;
/// How long a request may wait for room in its stream.
const REQUEST_LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Entry {
    Message(Message),
    Notice(Notice),
}

/// A part of the stream from one subnet to another. Subnets go by their places in the network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub from: usize,
    pub to: usize,
    /// The sender's, as it cut this. The block that takes it in must be later.
    pub time: Time,
    begin: u64,
    entries: Vec<Entry>,
    /// How many entries the sender has of the stream that runs the other way.
    received: u64,
}

/// How much of a link the other end has been offered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offered {
    end: u64,
    received: u64,
}

/// One end of the two streams between this subnet and another.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Link {
    /// The index of the first entry that is not acknowledged.
    begin: u64,
    stream: Vector<Entry>,
    stream_bytes: u64,
    /// The output queues: what the stream has no room for, and since when.
    backlog: Vector<(Time, Entry)>,
    received: u64,
}

impl Entry {
    fn bytes(&self) -> u64 {
        ENTRY_BYTES
            + match self {
                Self::Message(message) => message.payload_bytes(),
                Self::Notice(notice) => notice.payload_bytes(),
            }
    }
}

impl Slice {
    pub fn bytes(&self) -> u64 {
        ENTRY_BYTES + self.entries.iter().map(Entry::bytes).sum::<u64>()
    }

    /// It only acknowledges.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl Link {
    pub fn push(&mut self, entry: Entry, now: Time) {
        self.backlog.push_back((now, entry));
    }

    /// Whether what is pushed now would not have to wait long.
    pub fn has_room(&self) -> bool {
        self.backlog.is_empty() && self.stream_bytes < TARGET_BYTES
    }

    pub fn fill(&mut self, receiver: SubnetKind) {
        let most = if receiver == SubnetKind::System { MAX_ENTRIES_TO_SYSTEM } else { MAX_ENTRIES };
        while self.stream.len() < most
            && self.stream_bytes < TARGET_BYTES
            && let Some((_, entry)) = self.backlog.pop_front()
        {
            self.stream_bytes += entry.bytes();
            self.stream.push_back(entry);
        }
    }

    /// Returns the entries that are new. A slice that would leave a gap has none.
    pub fn take_in<'a>(&mut self, slice: &'a Slice) -> &'a [Entry] {
        while self.begin < slice.received
            && let Some(acknowledged) = self.stream.pop_front()
        {
            self.begin += 1;
            self.stream_bytes -= acknowledged.bytes();
        }
        let known = self.received.checked_sub(slice.begin);
        let new = known.and_then(|known| slice.entries.get(known as usize..)).unwrap_or_default();
        self.received += new.len() as u64;
        new
    }

    /// When the oldest request in the backlog times out.
    pub fn next_timeout(&self) -> Option<Time> {
        let oldest = self.backlog.iter().find(|(_, entry)| is_request(entry));
        oldest.map(|(since, _)| *since + REQUEST_LIFETIME)
    }
}

fn is_request(entry: &Entry) -> bool {
    matches!(entry, Entry::Message(Message::Request(_)))
}

impl State {
    /// All that the other subnets have not been `offered`, which it brings up to date. None of it
    /// may reach them before this state is durable.
    pub fn slices(&self, offered: &mut Vec<Offered>) -> Vec<Slice> {
        offered.resize(self.links.len(), Offered::default());
        let mut slices = Vec::new();
        for ((to, link), offered) in self.links.iter().enumerate().zip(offered) {
            let (end, received) = (link.begin + link.stream.len() as u64, link.received);
            while *offered != (Offered { end, received }) {
                let begin = offered.end.clamp(link.begin, end);
                let mut bytes = 0;
                let fits = |entry: &&Entry| {
                    bytes += entry.bytes();
                    bytes <= SLICE_BYTES || bytes == entry.bytes()
                };
                let rest = link.stream.skip((begin - link.begin) as usize);
                let entries: Vec<_> = rest.iter().take_while(fits).cloned().collect();
                *offered = Offered { end: begin + entries.len() as u64, received };
                let (from, time) = (self.spec.index, self.time);
                slices.push(Slice { from, to, time, begin, entries, received });
            }
        }
        slices
    }

    pub(crate) fn time_out_backlogs(&mut self, scope: &mut Scope) {
        let now = self.time;
        for peer in 0..self.links.len() {
            let link = &mut self.links[peer];
            if link.next_timeout().is_none_or(|time| time > now) {
                continue;
            }
            let is_late = |(since, entry): &(Time, Entry)| {
                is_request(entry) && *since + REQUEST_LIFETIME <= now
            };
            let late: Vector<_>;
            (late, link.backlog) = std::mem::take(&mut link.backlog).into_iter().partition(is_late);
            for (_, entry) in late {
                let Entry::Message(Message::Request(request)) = entry else { unreachable!() };
                let reject = ErrorCode::CanisterQueueFull.reject("Request timed out.");
                self.respond(request.bounce(reject), scope);
            }
        }
    }
}
