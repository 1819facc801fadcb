//! Makes blocks when there is reason to, and publishes each state once its block is on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use cannery_certify::Refusal;
use cannery_engine::Engine;
use cannery_protocol::{Ingress, KIB, MIB, RequestId, Time};
use cannery_subnet::{Block, State};
use lru::LruCache;
use parking_lot::{Condvar, Mutex};

use super::Responder;
use crate::genesis::Keys;
use crate::journal::Journal;
use crate::node::Node;
use crate::trace::{Recorder, SharedTrace, Trace};
use crate::{Error, Genesis};

const SECOND: Duration = Duration::from_secs(1);
/// How long the synchronous call endpoint waits before it tells the caller to poll.
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);
/// How often an idle subnet looks whether its checkpoint is written.
const WRITING_POLL: Duration = Duration::from_millis(2);
const MAX_POOL_BYTES: u64 = 256 * MIB;
const KEPT_TRACES: NonZeroUsize = NonZeroUsize::new(2048).unwrap();
const TRACE_BYTES: usize = 128 * KIB as usize;

pub struct Replica {
    pub genesis: Arc<Genesis>,
    pub keys: Arc<Keys>,
    pub engine: Engine,
    shared: Mutex<Shared>,
    /// Signalled for the maker of blocks, and by it.
    wake: Condvar,
    published: Condvar,
    pub traces: Mutex<LruCache<RequestId, SharedTrace>>,
}

struct Shared {
    state: Arc<State>,
    pool: Vec<Ingress>,
    pool_bytes: u64,
    /// Requests in the pool or in the block being made, which the state does not know yet.
    pending: BTreeSet<RequestId>,
    waiters: Vec<(RequestId, Instant, Responder)>,
    wants_block: bool,
    /// Those who want a checkpoint that is yet to be begun.
    orders: Vec<Responder>,
    notices: Vec<String>,
    stopping: Option<Result<(), Error>>,
}

enum Work {
    Block(Vec<Ingress>),
    /// See to checkpoints.
    Tend,
    Stop(Result<(), Error>),
}

pub fn host_time() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub fn new_trace() -> Trace {
    Trace::new(TRACE_BYTES)
}

impl Replica {
    pub fn new(node: &Node, journal: &Journal) -> Self {
        Self {
            genesis: node.genesis.clone(),
            keys: node.keys.clone(),
            engine: node.engine.clone(),
            shared: Mutex::new(Shared {
                state: Arc::new(node.state.clone()),
                pool: Vec::new(),
                pool_bytes: 0,
                pending: BTreeSet::new(),
                waiters: Vec::new(),
                wants_block: false,
                orders: Vec::new(),
                notices: journal.notices.clone(),
                stopping: None,
            }),
            wake: Condvar::new(),
            published: Condvar::new(),
            traces: Mutex::new(LruCache::new(KEPT_TRACES)),
        }
    }

    pub fn state(&self) -> Arc<State> {
        self.shared.lock().state.clone()
    }

    /// An idle subnet makes no blocks, so its clock stands still until someone looks at it.
    pub fn fresh_state(&self) -> Arc<State> {
        let mut shared = self.shared.lock();
        if !shared.state.has_messages() && shared.state.time() + SECOND < host_time() {
            shared.wants_block = true;
            self.wake.notify_one();
            self.published.wait_for(&mut shared, SECOND);
        }
        shared.state.clone()
    }

    /// Queues a call for the next block, unless it is known. A `waiter` is told how it ends.
    pub fn submit(&self, ingress: Ingress, waiter: Option<Responder>) -> Result<(), Refusal> {
        let id = ingress.request_id.expect("it came in an envelope");
        let mut shared = self.shared.lock();
        if shared.pool_bytes > MAX_POOL_BYTES {
            return Err(Refusal::new(429, "Too many calls are waiting for a block."));
        }
        if shared.state.ingress(&id).is_none() && shared.pending.insert(id) {
            shared.pool_bytes += ingress.envelope_bytes;
            shared.pool.push(ingress);
        }
        shared.waiters.extend(waiter.map(|waiter| (id, Instant::now() + SYNC_TIMEOUT, waiter)));
        self.wake.notify_one();
        Ok(())
    }

    /// The responder is told the folder of a checkpoint that holds all that has been answered.
    pub fn order_checkpoint(&self, responder: Responder) {
        self.shared.lock().orders.push(responder);
        self.wake.notify_one();
    }

    pub fn notices(&self) -> Vec<String> {
        self.shared.lock().notices.clone()
    }

    pub fn stop(&self, outcome: Result<(), Error>) {
        self.shared.lock().stopping.get_or_insert(outcome);
        self.wake.notify_one();
    }

    pub fn make_blocks(&self, mut node: Node, mut journal: Journal) -> Result<(), Error> {
        let (mut recorder, mut promised) = (Recorder::default(), Vec::new());
        loop {
            let mut ids = Vec::new();
            match self.wait_for_work(&node, journal.is_writing() || !promised.is_empty()) {
                Work::Stop(outcome) => {
                    return outcome.and_then(|()| journal.close(&mut node).map(drop));
                }
                Work::Tend => {}
                Work::Block(ingress) => {
                    ids.extend(ingress.iter().filter_map(|message| message.request_id));
                    let block = self.next_block(&mut node, ingress, &mut recorder);
                    journal.commit(&mut node, block, &mut recorder)?;
                    journal.sync(&mut node)?;
                    recorder.tidy(&node.state);
                }
            }
            self.publish(&node, &journal, &ids);
            self.fill_orders(&mut node, &mut journal, &mut promised)?;
        }
    }

    fn next_block(
        &self,
        node: &mut Node,
        mut ingress: Vec<Ingress>,
        recorder: &mut Recorder,
    ) -> Block {
        let now = host_time();
        // If the host's clock has stepped back, time here goes on from where it was.
        let time = now.max(node.state.time() + Duration::from_nanos(1));
        for message in &mut ingress {
            message.expiry = message.expiry + time.since(now);
        }
        ingress.splice(..0, node.pool.drain(..));
        recorder.open.extend(self.start_traces(&ingress, node.state.ingress_count()));
        node.state.next_block(time, ingress)
    }

    fn publish(&self, node: &Node, journal: &Journal, executed: &[RequestId]) {
        let mut shared = self.shared.lock();
        shared.wants_block &= shared.state.height() == node.state.height();
        let earlier = std::mem::replace(&mut shared.state, Arc::new(node.state.clone()));
        shared.notices.clone_from(&journal.notices);
        for id in executed {
            shared.pending.remove(id);
        }
        if earlier.height() < node.state.height() {
            self.published.notify_all();
        }
        drop(shared);
    }

    /// `promised` are those for whom a checkpoint has been begun.
    fn fill_orders(
        &self,
        node: &mut Node,
        journal: &mut Journal,
        promised: &mut Vec<Responder>,
    ) -> Result<(), Error> {
        if !journal.has_written() {
            return Ok(());
        }
        if !promised.is_empty() {
            let (status, body) = match journal.finish(node) {
                Ok(checkpoint) => (200, checkpoint.folder.into_os_string().into_encoded_bytes()),
                Err(Error::Unsaved(why)) => (507, why.into_bytes()),
                Err(error) => return Err(error),
            };
            promised.drain(..).for_each(|responder| responder.send(Ok((status, body.clone()))));
        }
        promised.append(&mut self.shared.lock().orders);
        if promised.is_empty() { journal.tend(node) } else { journal.begin(node) }
    }

    fn start_traces(&self, ingress: &[Ingress], first_number: u64) -> BTreeMap<u64, SharedTrace> {
        let mut kept = self.traces.lock();
        let start = |(number, message): (u64, &Ingress)| {
            let trace = Arc::new(Mutex::new(new_trace()));
            kept.put(message.request_id?, trace.clone());
            Some((number, trace))
        };
        (first_number..).zip(ingress).filter_map(start).collect()
    }

    /// Sleeps until there is something to do.
    fn wait_for_work(&self, node: &Node, is_writing: bool) -> Work {
        loop {
            self.answer_waiters();
            let mut shared = self.shared.lock();
            if let Some(outcome) = shared.stopping.take() {
                return Work::Stop(outcome);
            }
            let state = &shared.state;
            let until_due = state.next_appointment().map(|time| time.since(host_time()));
            let is_due = until_due.is_some_and(|wait| wait.is_zero());
            let has_calls = !(shared.pool.is_empty() && node.pool.is_empty());
            if is_due || shared.wants_block || has_calls || state.has_messages() {
                shared.pool_bytes = 0;
                return Work::Block(std::mem::take(&mut shared.pool));
            }
            if is_writing {
                self.wake.wait_for(&mut shared, WRITING_POLL);
            }
            if is_writing || !shared.orders.is_empty() {
                return Work::Tend;
            }
            let state = &shared.state;
            let until_timeout =
                shared.waiters.iter().map(|waiter| match is_answered(state, &waiter.0) {
                    true => Duration::ZERO,
                    false => waiter.1.saturating_duration_since(Instant::now()),
                });
            match until_timeout.chain(until_due).min() {
                // The host may sleep or have its clock set, so no wait is long.
                Some(wait) => drop(self.wake.wait_for(&mut shared, wait.min(SECOND))),
                None => self.wake.wait(&mut shared),
            }
        }
    }

    fn answer_waiters(&self) {
        let mut shared = self.shared.lock();
        let (state, now) = (shared.state.clone(), Instant::now());
        let is_over = |(id, deadline, _): &mut (RequestId, Instant, _)| {
            is_answered(&state, id) || *deadline <= now
        };
        let over: Vec<_> = shared.waiters.extract_if(.., is_over).collect();
        drop(shared);
        for (id, _, responder) in over {
            responder.send(Ok(match is_answered(&state, &id) {
                true => (200, self.certified_answer(&state, id)),
                false => (202, Vec::new()),
            }));
        }
    }
}

fn is_answered(state: &State, id: &RequestId) -> bool {
    state.ingress(id).is_some_and(|record| record.status.is_final())
}
