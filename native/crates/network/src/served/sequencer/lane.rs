//! One subnet's blocks on the host's clock. An idle subnet makes none.

use std::collections::VecDeque;
use std::time::Duration;

use cannery_protocol::Time;
use cannery_subnet::Slice;

use super::bench::Bench;
use super::clock::Now;
use crate::orderer::{Batch, Certified, NANOSECOND, Orderer, Step};
use crate::served::wire::Assignment;

/// A model wakes this long before a timer is due.
const RUN_UP: Duration = Duration::from_secs(2);
/// The host may sleep or have its clock set, so no wait for a timer is longer.
const MAX_WAIT: Duration = Duration::from_secs(1);

pub struct Lane {
    pub bench: Bench,
    /// `None` until a replica has said hello.
    orderer: Option<Orderer>,
    pub wants_block: bool,
    /// The block that is being executed was wanted.
    is_asked_for: bool,
    /// While the network is paused, how many blocks it may yet make.
    pub allowance: Option<u64>,
    /// The last height that had a part in moving a canister.
    moved_at: u64,
    is_asleep: bool,
    is_catching_up: bool,
    /// Certified heights on their way to the users, and when each arrives.
    replies: VecDeque<(Time, u64)>,
}

impl Lane {
    pub fn new(replicas: usize) -> Self {
        let (bench, replies) = (Bench::new(replicas), VecDeque::new());
        Self {
            bench,
            orderer: None,
            wants_block: false,
            is_asked_for: false,
            allowance: None,
            moved_at: 0,
            is_asleep: true,
            is_catching_up: false,
            replies,
        }
    }

    pub fn orderer(&self) -> Option<&Orderer> {
        self.orderer.as_ref()
    }

    pub fn open(&mut self, orderer: Orderer) {
        self.orderer = Some(orderer);
    }

    /// The orderer, ready to be given something.
    pub fn wake(&mut self, now: Now) -> Option<&mut Orderer> {
        let orderer = self.orderer.as_mut()?;
        if std::mem::take(&mut self.is_asleep) {
            orderer.skip_to(now.steady);
        }
        Some(orderer)
    }

    pub fn is_migrating(&self) -> bool {
        self.bench.agreed.is_migrating
            || self.bench.published < self.moved_at
            || self.orderer().is_some_and(Orderer::has_move)
    }

    /// Whether a block has been asked for, and is coming.
    pub fn owes_block(&self) -> bool {
        let can_go_on =
            self.orderer().is_some_and(|it| !it.is_halted()) && self.bench.deadlock().is_none();
        can_go_on && (self.is_asked_for || self.wants_block && self.allowance != Some(0))
    }

    /// Whether only a timer, or something from outside, could make it do anything more.
    pub fn is_quiet(&self) -> bool {
        let agreed = &self.bench.agreed;
        let is_busy = self.bench.is_deciding() || agreed.has_messages || agreed.has_timeouts;
        !is_busy && self.replies.is_empty() && self.orderer().is_some_and(Orderer::is_idle)
    }

    /// Does what is due. Returns how long nothing more will be, and adds to `outbox` the slices
    /// that may go to other subnets.
    pub fn drive(&mut self, now: Now, outbox: &mut Vec<Slice>) -> Option<Duration> {
        let wait = match self.orderer() {
            Some(_) if self.bench.is_deciding() || self.allowance == Some(0) => None,
            Some(orderer) if orderer.model().is_some() => self.drive_model(now, outbox),
            Some(orderer) if !orderer.is_halted() => self.drive_instant(now),
            _ => None,
        };
        while let Some((_, height)) = self.replies.pop_front_if(|it| it.0 <= now.steady) {
            self.bench.publish(height);
        }
        wait.into_iter().chain(self.replies.front().map(|it| it.0.since(now.steady))).min()
    }

    fn drive_instant(&mut self, now: Now) -> Option<Duration> {
        let (agreed, orderer) = (&self.bench.agreed, self.orderer.as_mut()?);
        let until_due = agreed.next_appointment.map(|time| time.since(now.network));
        if self.wants_block
            || agreed.has_messages
            || orderer.has_work()
            || until_due == Some(Duration::ZERO)
        {
            let batch = orderer
                .take_all((agreed.height, agreed.time), now.network.max(agreed.time + NANOSECOND));
            self.propose(batch, now);
            return None;
        }
        until_due.map(|wait| wait.min(MAX_WAIT))
    }

    fn drive_model(&mut self, now: Now, outbox: &mut Vec<Slice>) -> Option<Duration> {
        loop {
            let agreed = &self.bench.agreed;
            let tip = (agreed.height, agreed.time);
            let until_due = agreed.next_appointment.map(|time| time.since(now.network + RUN_UP));
            if self.orderer()?.is_idle()
                && !agreed.has_messages
                && until_due != Some(Duration::ZERO)
            {
                if self.wants_block && !self.orderer()?.is_halted() {
                    let batch = self.wake(now)?.catch_up(tip, now.network.max(tip.1 + NANOSECOND));
                    self.is_catching_up = true;
                    self.propose(batch, now);
                }
                self.is_asleep = true;
                return until_due.map(|wait| wait.min(MAX_WAIT));
            }
            let orderer = self.wake(now)?;
            match orderer.run_until(now.steady, tip, |time| now.on(now.network, time)) {
                None => return Some(orderer.model()?.next_event()?.since(now.steady)),
                Some(Step::Finalized(batch)) => {
                    self.propose(batch, now);
                    return None;
                }
                Some(Step::Certified(Certified { height, slices })) => {
                    let arrival = orderer.model().map(|model| model.now() + model.reply_delay())?;
                    self.replies.push_back((arrival, height));
                    outbox.extend(slices);
                }
            }
        }
    }

    fn propose(&mut self, Batch { mut block, tickets }: Batch, now: Now) {
        for ingress in &mut block.ingress {
            ingress.expiry = ingress.expiry + block.time.since(now.host);
        }
        let submitted_at =
            tickets.iter().map(|ticket| now.on(now.host, ticket.submitted_at)).collect();
        let is_compared = self.bench.seats.len() > 1;
        let is_certified = !is_compared && self.orderer().is_some_and(|it| it.model().is_none());
        self.is_asked_for = std::mem::take(&mut self.wants_block);
        self.allowance = self.allowance.map(|blocks| blocks - 1);
        if block.migrate.is_some() || self.bench.agreed.is_migrating {
            self.moved_at = block.height;
        }
        self.bench.propose(Assignment { block, submitted_at, is_compared, is_certified });
    }

    /// Follows a quorum for the last block.
    pub fn conclude(&mut self, outbox: &mut Vec<Slice>) {
        self.is_asked_for = false;
        let (agreed, orderer) =
            (&mut self.bench.agreed, self.orderer.as_mut().expect("it made the block"));
        let result =
            Certified { height: agreed.height, slices: std::mem::take(&mut agreed.slices) };
        let certified = match std::mem::take(&mut self.is_catching_up) {
            true => Some(orderer.caught_up(result)),
            false => orderer.executed(agreed.effort, result),
        };
        let Some(Certified { height, slices }) = certified else { return };
        outbox.extend(slices);
        self.replies.clear();
        match self.bench.seats.len() == 1 && orderer.model().is_none() {
            true => self.bench.note_published(height),
            false => self.bench.publish(height),
        }
    }
}
