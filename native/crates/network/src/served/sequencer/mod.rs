//! Makes the blocks of every served subnet, has its replicas execute them, and carries the streams.
//!
//! It lives in the supervisor and stores nothing. Whatever it has passed on is in a replica's log
//! first, so after any crash the replicas' own reports are enough to go on from.

mod bench;
mod clock;
mod lane;

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use cannery_protocol::Time;
use cannery_subnet::{Fetched, Move, Outcall, Slice};
use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use self::clock::{Clock, Now};
use self::lane::Lane;
use super::wire::{self, Note, Outlook};
use crate::orderer::{Fault, Orderer, Timing};
use crate::{Error, Genesis};

/// What the clock must have left to run after it is moved, since it cannot be moved back.
const SPARE_TIME: Duration = Duration::from_secs(10 * 365 * 86_400);

/// Dropping it hangs up on the replicas, which stops them.
pub struct Sequencer(Arc<Shared>);

struct Shared {
    core: Mutex<Core>,
    /// Signalled when the clock's thread must wake sooner than it means to.
    alarm: Condvar,
}

struct Core {
    timing: Timing,
    genesis: Option<Genesis>,
    lanes: Vec<Lane>,
    /// Certified slices that are yet to be offered.
    outbox: Vec<Slice>,
    to_fetch: mpsc::Sender<(usize, Arc<Outcall>)>,
    /// How many want the streams to stand still, for a cut.
    holds: usize,
    clock: Clock,
    wakes_at: Option<Instant>,
}

impl Sequencer {
    /// Each outcall goes `to_fetch` with its subnet, once the block that made it is on disk.
    pub fn new(
        subnets: usize,
        replicas: usize,
        timing: Timing,
        to_fetch: mpsc::Sender<(usize, Arc<Outcall>)>,
    ) -> Self {
        let core = Core {
            timing,
            genesis: None,
            lanes: (0..subnets).map(|_| Lane::new(replicas)).collect(),
            outbox: Vec::new(),
            to_fetch,
            holds: 0,
            clock: Clock::new(),
            wakes_at: None,
        };
        let shared = Arc::new(Shared { core: Mutex::new(core), alarm: Condvar::new() });
        let clock = shared.clone();
        thread::spawn(move || clock.keep_time());
        Self(shared)
    }

    /// Takes on a new process for a replica.
    pub fn attach(&self, subnet: usize, replica: usize, stream: UnixStream) -> io::Result<()> {
        let (reader, writer) = (stream.try_clone()?, stream.try_clone()?);
        let generation =
            self.0.change(|core, _| core.lanes[subnet].bench.attach(replica, stream, writer));
        let shared = Arc::downgrade(&self.0);
        thread::spawn(move || listen(&shared, reader, (subnet, replica), generation));
        Ok(())
    }

    /// The certified height, and the replicas that may take requests. Unless `may_lag`, they have
    /// reached it.
    pub fn in_step(&self, subnet: usize, may_lag: bool) -> (u64, Vec<usize>) {
        let bench = &self.0.core.lock().lanes[subnet].bench;
        (bench.published, bench.in_step(may_lag))
    }

    pub fn describe(&self) -> String {
        let core = self.0.core.lock();
        let describe = |(subnet, lane): (usize, &Lane)| {
            let seats = lane.bench.seats.iter();
            json!({
                "faults": lane.orderer().map_or(Vec::new(), Orderer::faults),
                "halted": core.halt(subnet),
                "is_migrating": lane.is_migrating(),
                "replicas": seats.map(|it| json!({ "height": it.height, "verdict": it.verdict })).collect::<Value>(),
            })
        };
        let subnets: Value = core.lanes.iter().enumerate().map(describe).collect();
        json!({ "stuck": core.stuck(), "is_paused": core.is_paused(), "owes_block": core.owes_block(), "subnets": subnets }).to_string()
    }

    pub fn inject(&self, subnet: usize, fault: Fault) -> Result<(), Error> {
        self.0.change(|core, now| {
            let genesis = core.genesis.clone().ok_or_else(starting)?;
            core.lanes[subnet].wake(now).ok_or_else(starting)?.inject(fault, subnet, &genesis)
        })
    }

    /// One fault, if it is there, or all of the subnet's.
    pub fn heal(&self, subnet: usize, fault: Option<&Fault>) {
        self.0.change(|core, now| {
            core.outbox
                .extend(core.lanes[subnet].wake(now).into_iter().flat_map(|it| it.heal(fault)));
        });
    }

    pub fn deliver(&self, subnet: usize, fetched: Fetched) {
        self.0.change(|core, now| {
            core.lanes[subnet].wake(now).map(|it| it.deliver(fetched, now.steady))
        });
    }

    /// Has one replica execute its next block amiss, and makes that block.
    pub fn spoil(&self, subnet: usize, replica: usize) {
        self.0.change(|core, _| {
            core.lanes[subnet].bench.seats[replica].is_doomed = true;
            core.lanes[subnet].wants_block = true;
        });
    }

    /// Calls are still taken while it is paused, and wait for a block.
    pub fn set_paused(&self, is_paused: bool) {
        self.0.change(|core, _| {
            core.lanes.iter_mut().for_each(|it| it.allowance = is_paused.then_some(0))
        });
    }

    /// Has each subnet make one block, and leaves the network paused.
    pub fn step(&self) {
        self.0.change(|core, _| {
            core.lanes.iter_mut().for_each(|it| (it.allowance, it.wants_block) = (Some(1), true));
        });
    }

    /// Moves the clock that canisters see. Nothing runs for the time that is passed over.
    pub fn advance(&self, duration: Duration) -> Result<(), Error> {
        self.0.change(|core, now| {
            if now.network + duration + SPARE_TIME == Time::NEVER {
                return Err(Error::Misuse("The IC's clock ends in the year 2554.".into()));
            }
            core.clock.lead += duration;
            core.lanes.iter_mut().for_each(|lane| lane.wants_block = true);
            Ok(())
        })
    }

    /// No other canister may be moving.
    pub fn migrate(&self, source: usize, order: Move) -> Result<(), Error> {
        self.0.change(|core, now| {
            if core.is_paused() {
                return Err(Error::Stuck("The network is paused, and a move takes rounds.".into()));
            }
            let halt = (0..core.lanes.len()).find_map(|subnet| core.halt(subnet));
            halt.map_or(Ok(()), |why| {
                Err(Error::Stuck(format!("{why} Every subnet must agree to a move.")))
            })?;
            core.lanes[source]
                .wake(now)
                .ok_or_else(starting)
                .map(|orderer| orderer.order_move(order))
        })
    }

    /// While the streams stand still, checkpoints of the subnets make a consistent cut whenever
    /// each is taken: none can have received what another is yet to send.
    pub fn hold_streams(&self, is_held: bool) {
        self.0.change(|core, _| core.holds = if is_held { core.holds + 1 } else { core.holds - 1 });
    }
}

impl Drop for Sequencer {
    fn drop(&mut self) {
        self.0.core.lock().lanes.clear();
        self.0.alarm.notify_one();
    }
}

fn starting() -> Error {
    Error::Misuse("The network is still starting.".into())
}

fn listen(
    shared: &Weak<Shared>,
    stream: UnixStream,
    (subnet, replica): (usize, usize),
    generation: u64,
) {
    let mut reader = BufReader::new(stream);
    loop {
        let note = wire::read::<Note>(&mut reader);
        let hear = |core: &mut Core, now| {
            let bench = &mut core.lanes.get_mut(subnet)?.bench;
            (bench.seats[replica].generation == generation).then_some(())?;
            let note = note.inspect_err(|_| bench.detach(replica)).ok()?;
            core.hear(subnet, replica, note, now);
            Some(())
        };
        if shared.upgrade().and_then(|shared| shared.change(hear)).is_none() {
            return;
        }
    }
}

impl Shared {
    /// Whichever thread brings news also does what follows from it, which spares a hand-over.
    fn change<T>(&self, change: impl FnOnce(&mut Core, Now) -> T) -> T {
        let mut core = self.core.lock();
        let now = core.now();
        core.drive(now);
        let result = change(&mut core, now);
        let now = core.now();
        let wakes_at = core.drive(now).map(|wait| Instant::now() + wait);
        if wakes_at.is_some_and(|new| core.wakes_at.is_none_or(|old| new < old)) {
            self.alarm.notify_one();
        }
        result
    }

    fn keep_time(&self) {
        let mut core = self.core.lock();
        while !core.lanes.is_empty() {
            let now = core.now();
            core.wakes_at = core.drive(now).map(|wait| Instant::now() + wait);
            match core.wakes_at {
                Some(time) => _ = self.alarm.wait_until(&mut core, time),
                None => self.alarm.wait(&mut core),
            }
        }
    }
}

impl Core {
    fn now(&mut self) -> Now {
        self.clock
            .read(self.lanes.iter().map(|lane| lane.bench.agreed.time).max().unwrap_or_default())
    }

    fn is_paused(&self) -> bool {
        self.lanes.iter().any(|lane| lane.allowance.is_some())
    }

    fn owes_block(&self) -> bool {
        self.lanes.iter().any(Lane::owes_block)
    }

    fn hear(&mut self, subnet: usize, replica: usize, note: Note, now: Now) {
        let lane = &mut self.lanes[subnet];
        let report = match note {
            Note::Submit(ingress) => {
                lane.wake(now).map(|orderer| orderer.submit(ingress, now.steady));
                return;
            }
            Note::Ask(number) => return lane.bench.seats[replica].asked = Some(number),
            Note::Wake => return lane.wants_block = true,
            Note::Hello { genesis, report, pool } if lane.orderer().is_none() => {
                let mut orderer = Orderer::new(&genesis, subnet, self.timing, now.steady);
                pool.into_iter().for_each(|ingress| _ = orderer.submit(ingress, now.steady));
                lane.open(orderer);
                lane.bench.begin_at(report.clone());
                self.outbox.extend(report.slices.iter().cloned());
                self.genesis = Some(genesis);
                report
            }
            Note::Hello { report, .. } | Note::Executed(report) => report,
        };
        if lane.bench.hear(replica, report) {
            lane.conclude(&mut self.outbox);
        }
        for outcall in lane.bench.agreed.outcalls.drain(..) {
            let _nobody_is_fetching = self.to_fetch.send((subnet, outcall));
        }
    }

    /// Does all that is due, and returns how long nothing more will be.
    fn drive(&mut self, now: Now) -> Option<Duration> {
        let may_offer = self.holds == 0 && self.lanes.iter().all(|lane| lane.orderer().is_some());
        let wait = loop {
            for slice in self.outbox.extract_if(.., |_| may_offer) {
                self.lanes[slice.to].wake(now).expect("all are open").offer(slice, now.steady);
            }
            let wait =
                self.lanes.iter_mut().filter_map(|lane| lane.drive(now, &mut self.outbox)).min();
            if self.outbox.is_empty() || !may_offer {
                break wait;
            }
        };
        let (stuck, is_paused) = (self.stuck(), self.is_paused());
        let is_running = !is_paused || self.owes_block();
        self.clock.set_running(is_running);
        for subnet in 0..self.lanes.len() {
            let outlook = Outlook { halted: self.halt(subnet), stuck: stuck.clone(), is_paused };
            self.lanes[subnet].bench.set_outlook(&outlook);
        }
        wait.filter(|_| is_running)
    }

    fn halt(&self, subnet: usize) -> Option<String> {
        let (lane, genesis) = (&self.lanes[subnet], self.genesis.as_ref()?);
        lane.orderer()?.halt(subnet, genesis).or_else(|| {
            let (name, height) = (genesis.label(subnet), lane.bench.deadlock()?);
            Some(format!("Subnet {name} has halted: its replicas disagree at height {height}."))
        })
    }

    /// The fault that is all there is left to wait on, if there is one.
    fn stuck(&self) -> Option<String> {
        let genesis = self.genesis.as_ref()?;
        let obstacle = self.lanes.iter().enumerate().find_map(|(subnet, lane)| {
            let deadlock = lane.bench.deadlock().and_then(|_| self.halt(subnet));
            let has_messages = lane.bench.agreed.has_messages;
            deadlock.or_else(|| lane.orderer()?.obstacle(subnet, has_messages, genesis))
        })?;
        let is_still = |lane: &Lane| {
            lane.is_quiet()
                || lane.bench.deadlock().is_some()
                || lane.orderer().is_some_and(Orderer::is_halted)
        };
        (self.outbox.is_empty() && self.lanes.iter().all(is_still)).then_some(obstacle)
    }
}
