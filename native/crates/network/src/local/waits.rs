//! Runs a network for as long as the caller wants, and never for ever.

use std::sync::Arc;
use std::time::Duration;

use cannery_protocol::{Principal, Time};
use cannery_subnet::{Move, State};

use super::{KeepGoing, Network};
use crate::Error;
use crate::orderer::{NANOSECOND, Timing};
use crate::trace::SharedTrace;

const SECOND: Duration = Duration::from_secs(1);
/// How long to run before concluding that the network will never be quiet.
const MAX_ROUNDS: u64 = 10_000;
/// Instant rounds take no time, but only for this many. Then each takes a second, so that what can
/// end only by timing out does end.
pub(super) const INSTANT_ROUNDS: u64 = 100;
/// Idle models skip to this long before they are next needed, and so are in mid-round by then.
const RUN_UP: Duration = Duration::from_secs(3);

impl Network {
    /// Runs rounds until the call is answered.
    pub fn wait(&mut self, trace: &SharedTrace, keep_going: KeepGoing) -> Result<(), Error> {
        let is_answered = |_: &Self| trace.lock().answer.is_some();
        if !is_answered(self) && !self.is_in_flight(trace) {
            return Err(Error::Undone);
        }
        let subnet = trace.lock().subnet;
        match self.durably(|network| network.run_until(is_answered, Some(subnet), keep_going)) {
            Err(Error::NeverQuiet { rounds }) => Err(Error::NoAnswer { rounds }),
            other => other,
        }
    }

    fn is_in_flight(&self, trace: &SharedTrace) -> bool {
        let pooled = self.world.pooled.values().rev();
        pooled.chain(self.recorder.open.values()).any(|other| Arc::ptr_eq(other, trace))
    }

    pub fn tick(&mut self, rounds: u64, keep_going: KeepGoing) -> Result<(), Error> {
        self.durably(|network| {
            (0..rounds).try_for_each(|round| {
                check(round, keep_going)?;
                network.pass(0, |_| false)
            })
        })
    }

    /// Runs rounds until no message is left that can move, and no timer is due. Heartbeats do not
    /// count.
    pub fn settle(&mut self, keep_going: KeepGoing) -> Result<(), Error> {
        let is_quiet = |network: &Self| !network.world.has_work() && !network.is_timer_due();
        self.durably(|network| {
            network.run_until(is_quiet, None, keep_going)?;
            network.hear_out()
        })
    }

    /// Moves the clock on, and runs what falls due on the way.
    pub fn advance(&mut self, duration: Duration, keep_going: KeepGoing) -> Result<(), Error> {
        let end = self.time_after(duration)?;
        self.durably(|network| match network.world.conductor.timing() {
            Timing::Instant => network.run_rounds_to(end, keep_going),
            Timing::Mainnet => network.run_models_to(end, keep_going),
        })
    }

    pub(super) fn time_after(&self, duration: Duration) -> Result<Time, Error> {
        let end = Some(self.time() + duration).filter(|&end| end + RUN_UP * 100 != Time::NEVER);
        end.ok_or_else(|| Error::Misuse("The IC's clock ends in the year 2554.".into()))
    }

    /// Moves a canister, or an id that has none yet, and returns when every subnet knows.
    pub fn migrate(&mut self, order: Move, keep_going: KeepGoing) -> Result<(), Error> {
        let is_settled = |network: &Self| {
            let mut orderers = network.world.conductor.orderers.iter();
            !network.states().any(State::is_migrating) && !orderers.any(|it| it.has_move())
        };
        self.durably(|network| {
            network.run_until(is_settled, None, keep_going)?;
            let source = network.locate(order.canister)?.ok_or(Error::Unrouted(order.canister))?;
            if source != order.to {
                network.require_all_live(order.canister)?;
                network.world.conductor.orderers[source].order_move(order);
                network.run_until(is_settled, None, keep_going)?;
            }
            network.hear_out()
        })
    }

    fn require_all_live(&self, canister: Principal) -> Result<(), Error> {
        match (0..self.world.nodes.len()).find_map(|subnet| self.halt(subnet)) {
            Some(halt) => {
                Err(Error::Stuck(format!("{halt} Every subnet must agree to moving {canister}.")))
            }
            None => Ok(()),
        }
    }

    fn halt(&self, subnet: usize) -> Option<String> {
        let genesis = &self.world.nodes[subnet].topology.genesis;
        self.world.conductor.orderers[subnet].halt(subnet, genesis)
    }

    /// Gives up when a fault is all that is left to wait on, or when the `needed` subnet has halted.
    fn run_until(
        &mut self,
        is_done: impl Fn(&Self) -> bool,
        needed: Option<usize>,
        keep_going: KeepGoing,
    ) -> Result<(), Error> {
        let stuck = |why| {
            Error::Stuck(format!("{why} What was sent stays in flight until that is healed."))
        };
        for round in 0..MAX_ROUNDS {
            if is_done(self) {
                return Ok(());
            }
            let halt = needed.and_then(|subnet| self.halt(subnet));
            if halt.is_some() || (!self.world.has_work() && self.world.obstacle().is_some()) {
                self.hear_out()?;
                match (halt, self.world.earliest(State::next_timeout)) {
                    _ if is_done(self) => return Ok(()),
                    (Some(halt), _) => return Err(stuck(halt)),
                    (None, Some(timeout)) => {
                        self.advance(timeout.since(self.time()), keep_going)?
                    }
                    (None, None) if needed.is_none() && self.is_timer_due() => {}
                    (None, None) => return Err(stuck(self.world.obstacle().unwrap_or_default())),
                }
            }
            let awaited = |_| self.hold_up().or_else(|| self.awaited_outcall());
            if let Some(why) = needed.filter(|_| !self.world.has_work()).and_then(awaited) {
                self.hear_out()?;
                return if is_done(self) { Ok(()) } else { Err(Error::Misuse(why)) };
            }
            check(round, keep_going)?;
            self.pass(round, &is_done)?;
        }
        Err(self.world.obstacle().map_or(Error::NeverQuiet { rounds: MAX_ROUNDS }, stuck))
    }

    fn is_timer_due(&self) -> bool {
        self.world.earliest(State::next_due).is_some_and(|due| due <= self.time())
    }

    /// One round of the first subnet that is live. Under mainnet timing, a wait may be over sooner.
    fn pass(&mut self, waited: u64, is_done: impl Fn(&Self) -> bool) -> Result<(), Error> {
        if self.world.conductor.timing() == Timing::Instant {
            return self
                .round(self.time() + if waited < INSTANT_ROUNDS { NANOSECOND } else { SECOND });
        }
        let height = |network: &Self| network.world.live().next().map(|(state, _)| state.height());
        let before = height(self);
        let limit = if before.is_some() { Time::NEVER } else { self.time() + SECOND };
        while height(self) == before && !is_done(self) && self.step(limit)? {}
        Ok(())
    }

    /// Waits until all that the live subnets have executed is certified, and has reached the user.
    fn hear_out(&mut self) -> Result<(), Error> {
        let heights = self.world.conductor.heights.clone();
        let is_behind = |network: &Self| {
            let conductor = &network.world.conductor;
            let mut subnets = conductor.orderers.iter().zip(&conductor.certified).zip(&heights);
            subnets.any(|((orderer, certified), height)| !orderer.is_halted() && certified < height)
        };
        while is_behind(self) && self.step(Time::NEVER)? {}
        let last = self.world.replies.back().map(|(time, _)| *time);
        while last.map_or(Ok(false), |last| self.step(last))? {}
        Ok(())
    }

    /// There is a round each second in which there is work, and one when anything falls due.
    fn run_rounds_to(&mut self, end: Time, keep_going: KeepGoing) -> Result<(), Error> {
        for round in 0.. {
            let now = self.time();
            if now >= end {
                break;
            }
            let busy = self.world.has_work().then(|| now + SECOND);
            let appointment = self.world.earliest(State::next_appointment);
            check(round, keep_going)?;
            self.round(
                busy.into_iter().chain(appointment).fold(end, Time::min).max(now + NANOSECOND),
            )?;
        }
        // Waits are what this timing leaves out, so what the last round began is finished too.
        // With a heartbeat, that would be more beats than seconds.
        for round in 0..INSTANT_ROUNDS {
            if !self.world.has_work() || self.world.live().any(|(state, _)| state.has_heartbeats())
            {
                break;
            }
            check(round, keep_going)?;
            self.pass(round, |_| false)?;
        }
        Ok(())
    }

    fn run_models_to(&mut self, end: Time, keep_going: KeepGoing) -> Result<(), Error> {
        for round in 0.. {
            check(round, keep_going)?;
            self.world.consult_mock()?;
            let next = self.world.earliest(State::next_appointment).map_or(end, |it| it.min(end));
            let is_idle = |(state, orderer): (&State, &crate::orderer::Orderer)| {
                orderer.is_idle() && !state.has_messages()
            };
            if self.time() + RUN_UP * 2 < next && self.world.live().all(is_idle) {
                let (conductor, time) =
                    (&mut self.world.conductor, Time(next.0 - RUN_UP.as_nanos() as u64));
                conductor.orderers.iter_mut().for_each(|orderer| orderer.skip_to(time));
                conductor.now = time;
            }
            if !self.step(end)? {
                break;
            }
        }
        Ok(())
    }
}

/// The first round is free of the question, which keeps it off the path of a simple call.
fn check(round: u64, keep_going: KeepGoing) -> Result<(), Error> {
    if round == 0 || keep_going() { Ok(()) } else { Err(Error::Interrupted) }
}
