//! The replicas of one subnet: sends each the blocks that it lacks, and counts their votes.

use std::collections::VecDeque;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use cannery_protocol::MIB;
use cannery_storage::Hash;
use serde::Serialize;

use crate::served::quorum;
use crate::served::wire::{self, Assignment, Order, Outlook, Report};

/// A replica that lacks more blocks than this, or some that are no longer kept, syncs state.
const FAR_BEHIND: usize = 500;
const MAX_KEPT_BYTES: usize = 64 * MIB as usize;
/// A replica that lacks no more blocks than this may answer queries.
const NEARLY_IN_STEP: usize = 2;

/// Why a replica was sent away. It must sync state before it comes back.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Verdict {
    Diverged { height: u64 },
    Behind { height: u64 },
}

pub struct Bench {
    pub seats: Vec<Seat>,
    /// The last state that a quorum has agreed on.
    pub agreed: Report,
    /// Oldest first. The last may still await its quorum.
    blocks: VecDeque<Sent>,
    kept_bytes: usize,
    pub published: u64,
}

struct Sent {
    /// The height and the hash of the state that it follows.
    parent: (u64, Option<Hash>),
    height: u64,
    assignment: Assignment,
    bytes: Arc<[u8]>,
}

#[derive(Default)]
pub struct Seat {
    connection: Option<Connection>,
    /// Tells the notes of one process from those of the one before.
    pub generation: u64,
    /// Its last report. `None` until it has said hello.
    pub height: Option<u64>,
    /// Its report on the block that awaits a quorum.
    vote: Option<Report>,
    is_busy: bool,
    told: u64,
    /// The outlook that it was last sent, and the number of a question about that, if it has asked.
    outlook: Outlook,
    pub asked: Option<u64>,
    /// It has just synced, and may be as far behind as that took.
    is_excused: bool,
    /// Its next block is to be spoilt, to show what becomes of a replica that diverges.
    pub is_doomed: bool,
    pub verdict: Option<Verdict>,
}

/// A thread writes, so that a replica that has stopped reading holds up nobody else.
struct Connection {
    stream: UnixStream,
    outbox: mpsc::Sender<Arc<[u8]>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _already_closed = self.stream.shutdown(Shutdown::Both);
    }
}

impl Seat {
    fn send(&self, bytes: Arc<[u8]>) {
        self.connection.iter().for_each(|it| _ = it.outbox.send(bytes.clone()));
    }

    fn dismiss(&mut self, verdict: Verdict) {
        *self = Self { generation: self.generation + 1, verdict: Some(verdict), ..Self::default() };
    }
}

impl Bench {
    pub fn new(replicas: usize) -> Self {
        let (agreed, blocks) = Default::default();
        let seats = (0..replicas).map(|_| Seat::default()).collect();
        Self { seats, agreed, blocks, kept_bytes: 0, published: 0 }
    }

    /// Seats a new process, and returns its generation.
    pub fn attach(&mut self, replica: usize, stream: UnixStream, mut writer: UnixStream) -> u64 {
        let (outbox, queue) = mpsc::channel::<Arc<[u8]>>();
        thread::spawn(move || queue.iter().try_for_each(|bytes| writer.write_all(&bytes)));
        let Seat { generation, verdict, is_doomed, .. } = self.seats[replica];
        let (connection, generation) = (Some(Connection { stream, outbox }), generation + 1);
        let is_excused = verdict.is_some();
        self.seats[replica] =
            Seat { connection, generation, is_excused, is_doomed, ..Seat::default() };
        generation
    }

    pub fn detach(&mut self, replica: usize) {
        let seat = &mut self.seats[replica];
        (seat.connection, seat.height) = (None, None);
    }

    /// Every replica begins in this state.
    pub fn begin_at(&mut self, report: Report) {
        (self.published, self.agreed) = (report.height, report);
    }

    pub fn is_deciding(&self) -> bool {
        self.blocks.back().is_some_and(|block| block.height > self.agreed.height)
    }

    /// The height at which all have voted and no state has a quorum.
    pub fn deadlock(&self) -> Option<u64> {
        self.seats.iter().map(|seat| Some(seat.vote.as_ref()?.height)).min().flatten()
    }

    pub fn propose(&mut self, assignment: Assignment) {
        let bytes: Arc<[u8]> = wire::pack(&Order::Execute(assignment.clone().into())).into();
        self.kept_bytes += bytes.len();
        let (parent, height) = ((self.agreed.height, self.agreed.hash), assignment.block.height);
        self.blocks.push_back(Sent { parent, height, assignment, bytes });
        (0..self.seats.len()).for_each(|replica| self.feed(replica));
    }

    /// Returns `true` if this makes a quorum for a new state, which is then `agreed`.
    pub fn hear(&mut self, replica: usize, report: Report) -> bool {
        let (height, seat) = (report.height, &mut self.seats[replica]);
        (seat.height, seat.is_busy) = (Some(height), false);
        let is_vote =
            self.is_deciding() && self.blocks.back().is_some_and(|it| it.height == height);
        let has_quorum = is_vote && self.count(replica, report.clone());
        if !is_vote {
            let states = self.blocks.iter().map(|block| block.parent);
            let mut states = states.chain([(self.agreed.height, self.agreed.hash)]);
            match states.find(|state| state.0 == height) {
                Some((_, None)) => {}
                Some((_, hash)) if hash == report.hash => {}
                Some(_) => self.seats[replica].dismiss(Verdict::Diverged { height }),
                None => self.seats[replica].dismiss(Verdict::Behind { height }),
            }
        }
        self.feed(replica);
        self.publish(self.published);
        has_quorum
    }

    fn count(&mut self, replica: usize, report: Report) -> bool {
        let (height, hash) = (report.height, report.hash);
        self.seats[replica].vote = Some(report);
        let votes = self.seats.iter().filter_map(|seat| seat.vote.as_ref());
        if votes.filter(|vote| vote.hash == hash).count() < quorum(self.seats.len()) {
            return false;
        }
        self.agreed = self.seats[replica].vote.take().expect("it has just voted");
        for seat in &mut self.seats {
            if seat.vote.take().is_some_and(|vote| vote.hash != hash) {
                seat.dismiss(Verdict::Diverged { height });
            }
        }
        let needed = self.seats.iter().map(|seat| seat.height.unwrap_or(0)).min();
        while let Some(oldest) = self.blocks.front()
            && (Some(oldest.height) <= needed || self.kept_bytes > MAX_KEPT_BYTES)
        {
            self.kept_bytes -= self.blocks.pop_front().map_or(0, |block| block.bytes.len());
        }
        true
    }

    fn lacking(&self, height: u64) -> usize {
        self.blocks.len() - self.blocks.partition_point(|block| block.height <= height)
    }

    /// One block at a time, so that each state is compared before the next is made from it.
    fn feed(&mut self, replica: usize) {
        let Some(height) = self.seats[replica].height else { return };
        let (lacking, seat) = (self.lacking(height), &mut self.seats[replica]);
        seat.is_excused &= lacking > FAR_BEHIND;
        match self.blocks.get(self.blocks.len() - lacking) {
            _ if seat.is_busy => {}
            None if height >= self.agreed.height => {}
            Some(next) if next.parent.0 == height && (lacking <= FAR_BEHIND || seat.is_excused) => {
                seat.is_busy = true;
                let is_doomed = std::mem::take(&mut seat.is_doomed);
                seat.send(if is_doomed { spoil(&next.assignment) } else { next.bytes.clone() });
            }
            _ => seat.dismiss(Verdict::Behind { height }),
        }
    }

    /// Lets each replica show as much of what is certified as it has been found to have right.
    pub fn publish(&mut self, height: u64) {
        self.published = height;
        for seat in &mut self.seats {
            let height = seat.height.map_or(0, |reached| reached.min(height));
            if height > seat.told {
                seat.told = height;
                seat.send(wire::pack(&Order::Publish(height)).into());
            }
        }
    }

    /// For a block whose one replica was told beforehand that it might show the result.
    pub fn note_published(&mut self, height: u64) {
        self.published = height;
        self.seats[0].told = height;
    }

    pub fn set_outlook(&mut self, outlook: &Outlook) {
        for seat in self.seats.iter_mut().filter(|it| it.outlook != *outlook || it.asked.is_some())
        {
            seat.outlook = outlook.clone();
            let (asked, height) = (seat.asked.take().unwrap_or(0), self.published);
            seat.send(
                wire::pack(&Order::Outlook { outlook: outlook.clone(), asked, height }).into(),
            );
        }
    }

    /// The replicas that may take requests. Unless `may_lag`, they have all that is certified.
    pub fn in_step(&self, may_lag: bool) -> Vec<usize> {
        let will_do = |seat: &Seat| {
            seat.height.is_some_and(|height| {
                height >= self.published || (may_lag && self.lacking(height) <= NEARLY_IN_STEP)
            })
        };
        (0..self.seats.len()).filter(|&replica| will_do(&self.seats[replica])).collect()
    }
}

/// The same block a moment later, which is enough for another state.
fn spoil(assignment: &Assignment) -> Arc<[u8]> {
    let mut spoilt = assignment.clone();
    spoilt.block.time = spoilt.block.time + Duration::from_nanos(1);
    wire::pack(&Order::Execute(spoilt.into())).into()
}
