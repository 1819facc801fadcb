//! What a replica's threads share: the certified state, and those who wait on the next.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use cannery_certify::Refusal;
use cannery_engine::Engine;
use cannery_protocol::{Ingress, MIB, Principal, RequestId, Time};
use cannery_query::Queries;
use cannery_subnet::{State, effective_canister};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Responder;
use super::activity::Activity;
use super::executor::Task;
use super::traces::Traces;
use super::wire::{self, Note, Outlook};
use crate::api::Front;
use crate::genesis::Topology;
use crate::node::Node;

const SECOND: Duration = Duration::from_secs(1);
/// How long the synchronous call endpoint waits before it tells the caller to poll.
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_POOL_BYTES: u64 = 256 * MIB;
/// The status that says that a fault keeps a call from going on.
/// Agents try again after a 429 or a 503, and a fault is not going to pass by itself.
pub const STUCK: u16 = 409;

pub struct Replica {
    pub topology: Arc<Topology>,
    pub engine: Engine,
    pub traces: Mutex<Traces>,
    pub activity: Mutex<Activity>,
    pub notices: Mutex<Vec<String>>,
    pub queries: Queries,
    pub queries_answered: AtomicU64,
    tasks: mpsc::Sender<Task>,
    sequencer: Mutex<UnixStream>,
    shared: Mutex<Shared>,
    published: Condvar,
}

struct Shared {
    state: Arc<State>,
    published_at: Option<Instant>,
    /// When the subnet was asked for a fresher state, which is yet to come.
    woken_at: Option<Instant>,
    outlook: Outlook,
    /// The last question about that, and the last that was answered, with the height then.
    asked: u64,
    answered: (u64, u64),
    /// The sizes of the requests that were submitted here and that the state does not know yet.
    pending: BTreeMap<RequestId, u64>,
    pending_bytes: u64,
    waiters: Vec<Waiter>,
}

struct Waiter {
    id: RequestId,
    canister: Option<Principal>,
    deadline: Instant,
    responder: Responder,
}

impl Shared {
    fn needs_block(&self) -> bool {
        // A steady clock stands still while the host sleeps, and the host's may be behind.
        let is_stale = self.published_at.is_none_or(|time| time.elapsed() > SECOND)
            || self.state.time() + SECOND < host_time();
        let is_idle = || !self.state.has_messages() && self.pending.is_empty();
        // The block may be a long one, and nobody waits for it for more than a second.
        let is_overdue = self.woken_at.is_some_and(|time| time.elapsed() > SECOND);
        is_stale
            && !is_overdue
            && is_idle()
            && self.outlook.halted.is_none()
            && !self.outlook.is_paused
    }
}

pub fn host_time() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Replica {
    pub fn new(
        node: &Node,
        queries: Queries,
        sequencer: UnixStream,
        tasks: mpsc::Sender<Task>,
    ) -> Self {
        Self {
            topology: node.topology.clone(),
            engine: node.engine.clone(),
            traces: Mutex::default(),
            activity: Mutex::default(),
            notices: Mutex::default(),
            queries,
            queries_answered: AtomicU64::new(0),
            tasks,
            sequencer: Mutex::new(sequencer),
            shared: Mutex::new(Shared {
                state: Arc::new(node.state.clone()),
                published_at: None,
                woken_at: None,
                outlook: Outlook::default(),
                asked: 0,
                answered: (0, 0),
                pending: BTreeMap::new(),
                pending_bytes: 0,
                waiters: Vec::new(),
            }),
            published: Condvar::new(),
        }
    }

    pub fn front<'a>(&'a self, state: &'a State) -> Front<'a> {
        Front {
            state,
            topology: &self.topology,
            engine: &self.engine,
            queries: &self.queries,
            now: host_time(),
        }
    }

    /// If the sequencer is gone, the reading side sees that too and ends the process.
    pub fn tell(&self, note: &Note) {
        let bytes = wire::pack(note);
        let _ = self.sequencer.lock().write_all(&bytes);
    }

    /// If the executor is gone, so is the process.
    pub fn assign(&self, task: Task) {
        let _ = self.tasks.send(task);
    }

    pub fn state(&self) -> Arc<State> {
        self.shared.lock().state.clone()
    }

    /// The time that a block would have now.
    pub fn network_time(&self) -> Time {
        let shared = self.shared.lock();
        shared.state.time() + shared.published_at.map_or(Duration::ZERO, |it| it.elapsed())
    }

    /// Word of a certificate may reach the gateway before it is heard here.
    pub fn reach(&self, height: u64) -> Arc<State> {
        let mut shared = self.shared.lock();
        self.published.wait_while_for(&mut shared, |it| it.state.height() < height, SECOND);
        shared.state.clone()
    }

    /// The fault that `concerns` the caller, if there is one, and the state that it applies to. A
    /// fault is never told on old news, since it may just have been healed or got round.
    pub fn fault(
        &self,
        concerns: impl Fn(&Outlook) -> Option<&String>,
    ) -> Option<(String, Arc<State>)> {
        let mut shared = self.shared.lock();
        concerns(&shared.outlook)?;
        shared.asked += 1;
        let question = shared.asked;
        MutexGuard::unlocked(&mut shared, || self.tell(&Note::Ask(question)));
        let is_unsure =
            |it: &mut Shared| it.answered.0 < question || it.state.height() < it.answered.1;
        self.published.wait_while_for(&mut shared, is_unsure, SYNC_TIMEOUT);
        Some((concerns(&shared.outlook)?.clone(), shared.state.clone()))
    }

    /// The state, if neither a query nor a call would have to wait for a newer, or ask of a fault.
    pub fn state_at_hand(&self) -> Option<Arc<State>> {
        let shared = self.shared.lock();
        (!shared.needs_block() && shared.outlook.halted.is_none()).then(|| shared.state.clone())
    }

    /// An idle subnet makes no blocks, so its clock stands still until someone looks at it.
    pub fn fresh_state(&self) -> Arc<State> {
        let mut shared = self.shared.lock();
        if shared.needs_block() {
            self.tell(&Note::Wake);
            let deadline = *shared.woken_at.get_or_insert_with(Instant::now) + SECOND;
            self.published.wait_until(&mut shared, deadline);
        }
        shared.state.clone()
    }

    /// Passes a call on for a block, unless it is known. A `responder` is told how it ends.
    pub fn submit(&self, ingress: Ingress, responder: Option<Responder>) -> Result<(), Refusal> {
        let id = ingress.request_id.expect("it came in an envelope");
        let canister = effective_canister(ingress.receiver, &ingress.method, &ingress.arg);
        let halt = self.fault(|outlook| outlook.halted.as_ref());
        let mut shared = self.shared.lock();
        let is_known = shared.state.ingress(&id).is_some() || shared.pending.contains_key(&id);
        if !is_known {
            halt.map_or(Ok(()), |(why, _)| Err(Refusal::new(STUCK, why)))?;
            if shared.pending_bytes > MAX_POOL_BYTES {
                return Err(Refusal::new(429, "Too many calls are waiting for a block."));
            }
            shared.pending.insert(id, ingress.envelope_bytes);
            shared.pending_bytes += ingress.envelope_bytes;
        }
        let deadline = Instant::now() + SYNC_TIMEOUT;
        shared.waiters.extend(responder.map(|responder| Waiter {
            id,
            canister,
            deadline,
            responder,
        }));
        // No block may come to make the executor look at the waiters.
        let is_held = shared.outlook != Outlook::default();
        drop(shared);
        if is_known || is_held {
            self.assign(Task::Look);
        }
        if !is_known {
            self.tell(&Note::Submit(ingress));
        }
        Ok(())
    }

    pub fn publish(&self, state: Arc<State>, requests: &[RequestId]) {
        let mut shared = self.shared.lock();
        let _freed_once_unlocked = std::mem::replace(&mut shared.state, state);
        (shared.published_at, shared.woken_at) = (Some(Instant::now()), None);
        for id in requests {
            shared.pending_bytes -= shared.pending.remove(id).unwrap_or(0);
        }
        drop(shared);
        self.published.notify_all();
    }

    /// The same state, on the files that it is now stored in.
    pub fn refresh(&self, state: &State) {
        let mut shared = self.shared.lock();
        if shared.state.height() == state.height() {
            let _freed_once_unlocked =
                std::mem::replace(&mut shared.state, Arc::new(state.clone()));
            drop(shared);
        }
    }

    pub fn set_outlook(&self, outlook: Outlook, asked: u64, height: u64) {
        let mut shared = self.shared.lock();
        (shared.outlook, shared.answered) = (outlook, (asked.max(shared.answered.0), height));
        self.published.notify_all();
        self.assign(Task::Look);
    }

    pub fn has_waiters(&self) -> bool {
        !self.shared.lock().waiters.is_empty()
    }

    /// Those who will get no answer here, or none soon, are told to poll.
    pub fn answer_waiters(&self) {
        let mut shared = self.shared.lock();
        let (state, now) = (shared.state.clone(), Instant::now());
        let front = self.front(&state);
        let is_stuck = shared.outlook != Outlook::default();
        let is_over = |waiter: &mut Waiter| {
            let has_left = waiter.canister.is_some_and(|id| !state.hosts(id));
            front.is_answered(&waiter.id) || has_left || is_stuck || waiter.deadline <= now
        };
        let over: Vec<_> = shared.waiters.extract_if(.., is_over).collect();
        drop(shared);
        let outcomes = front.outcomes(&over.iter().map(|waiter| waiter.id).collect::<Vec<_>>());
        Responder::send_together(over.iter().map(|waiter| &waiter.responder).zip(outcomes));
    }
}
