//! A network in the caller's own process, on virtual time, which runs only when it is told to.

use std::sync::Arc;
use std::time::Duration;

use cannery_engine::Engine;
use cannery_protocol::{Blob, Ingress, MAX_INGRESS_TTL, MIB, Principal, Time};
use cannery_subnet::{Event, Observer, Query, State};
use parking_lot::Mutex;

use crate::custody::Custody;
use crate::description::describe;
use crate::node::Node;
use crate::trace::{Recorder, SharedTrace, Trace};
use crate::{Error, Genesis, state_tree};

/// What a call pays for besides its method name and argument, having no signed envelope to weigh.
const NOMINAL_ENVELOPE_BYTES: u64 = 300;
const TRACE_BYTES: usize = 64 * MIB as usize;
const SECOND: Duration = Duration::from_secs(1);
/// How long to run before concluding that the network will never be quiet.
const MAX_ROUNDS: u64 = 10_000;
/// Rounds take no time, but only for this many. Then each takes a second, so that what can end
/// only by timing out does end.
const INSTANT_ROUNDS: u64 = 100;

/// Asked between rounds; `false` ends the wait.
type KeepGoing<'a> = &'a mut dyn FnMut() -> bool;

pub struct Network {
    pub(crate) node: Node,
    pub(crate) custody: Option<Custody>,
    /// The traces of the calls in the node's pool.
    pooled: Vec<SharedTrace>,
    recorder: Recorder,
}

pub struct UserCall {
    pub sender: Principal,
    pub receiver: Principal,
    pub method: Arc<str>,
    pub arg: Blob,
}

/// A moment that a network can be taken back to.
pub struct Saved {
    node: Node,
    pooled: Vec<SharedTrace>,
    /// The traces that were still growing, and what they held.
    open: Vec<(Option<u64>, SharedTrace, Trace)>,
}

fn new_trace() -> SharedTrace {
    Arc::new(Mutex::new(Trace::new(TRACE_BYTES)))
}

impl Network {
    pub fn new(genesis: Genesis, engine: Engine) -> Result<Self, Error> {
        Ok(Self::around(Node::new(genesis, engine)?, None))
    }

    pub(crate) fn around(node: Node, custody: Option<Custody>) -> Self {
        let pooled = node.pool.iter().map(|_| new_trace()).collect();
        Self { node, custody, pooled, recorder: Recorder::default() }
    }

    pub fn describe(&self) -> String {
        describe(self.state(), &self.node.genesis).to_string()
    }

    pub fn state(&self) -> &State {
        &self.node.state
    }

    /// Includes the calls that are submitted and in no block yet.
    pub fn state_hash(&self) -> [u8; 32] {
        let hash = self.state().hash();
        let add = |hash, ingress: &Ingress| {
            blake3::keyed_hash(&hash, &postcard::to_stdvec(ingress).expect("it is plain data"))
                .into()
        };
        self.node.pool.iter().fold(hash, add)
    }

    /// The prints since this was last called. The first call only starts collecting them.
    pub fn take_prints(&mut self) -> Vec<(Principal, Blob)> {
        self.recorder.prints.replace(Vec::new()).unwrap_or_default()
    }

    /// Runs no round. A call that a node would turn away has its answer at once.
    pub fn submit(&mut self, call: UserCall) -> Result<SharedTrace, Error> {
        let UserCall { sender, receiver, method, arg } = call;
        let envelope_bytes = NOMINAL_ENVELOPE_BYTES + (method.len() + arg.len()) as u64;
        let limit = self.state().spec().limits.ingress_bytes;
        if envelope_bytes > limit {
            return Err(Error::Misuse(format!(
                "The call to {method} takes {envelope_bytes} bytes, and a message may take \
                 {limit}. Send the data in pieces."
            )));
        }
        let expiry = self.state().time() + MAX_INGRESS_TTL;
        let ingress = Ingress {
            request_id: None,
            sender,
            sender_info: None,
            receiver,
            method,
            arg,
            expiry,
            envelope_bytes,
        };
        let trace = new_trace();
        let mut on_print = |text| self.recorder.note_print(receiver, &text);
        match self.node.state.admit(&ingress, &self.node.engine, &mut on_print) {
            Ok(()) => {
                self.node.pool.push(ingress);
                self.pooled.push(trace.clone());
            }
            Err(reject) => trace.lock().refuse(&ingress, reject),
        }
        Ok(trace)
    }

    pub fn query(&mut self, call: UserCall, keep_going: KeepGoing) -> Result<SharedTrace, Error> {
        struct Watch<'a>(Trace, &'a mut Recorder);
        impl Observer for Watch<'_> {
            fn observe(&mut self, event: Event) {
                if let Event::Printed { canister, text, .. } = &event {
                    self.1.note_print(*canister, text);
                }
                self.0.observe(event);
            }
        }
        let Node { state, keys, engine, .. } = &self.node;
        let UserCall { sender, receiver, method, arg } = call;
        let certificate = state_tree::data_certificate(state, keys, receiver, state.time());
        let query = Query { sender, sender_info: None, receiver, method, arg, certificate };
        let mut watch = Watch(Trace::new(TRACE_BYTES), &mut self.recorder);
        let _answer_is_in_the_trace =
            state.query(query, engine, &mut watch, keep_going).map_err(|_| Error::Interrupted)?;
        Ok(Arc::new(Mutex::new(watch.0)))
    }

    /// Runs rounds until the call is answered.
    pub fn wait(&mut self, trace: &SharedTrace, keep_going: KeepGoing) -> Result<(), Error> {
        self.durably(|network| network.run_until_answered(trace, keep_going))
    }

    fn run_until_answered(
        &mut self,
        trace: &SharedTrace,
        keep_going: KeepGoing,
    ) -> Result<(), Error> {
        for round in 0..MAX_ROUNDS {
            if trace.lock().answer.is_some() {
                return Ok(());
            }
            if round == 0 && !self.is_in_flight(trace) {
                return Err(Error::Undone);
            }
            self.patient_round(round, keep_going)?;
        }
        Err(Error::NoAnswer { rounds: MAX_ROUNDS })
    }

    fn is_in_flight(&self, trace: &SharedTrace) -> bool {
        let pooled = self.pooled.iter().rev();
        pooled.chain(self.recorder.open.values()).any(|other| Arc::ptr_eq(other, trace))
    }

    pub fn tick(&mut self, rounds: u64, keep_going: KeepGoing) -> Result<(), Error> {
        self.durably(|network| {
            (0..rounds).try_for_each(|round| {
                check(round, keep_going)?;
                network.round(network.state().time() + Duration::from_nanos(1))
            })
        })
    }

    /// Runs rounds until no message is left and no timer is due. Heartbeats do not count.
    pub fn settle(&mut self, keep_going: KeepGoing) -> Result<(), Error> {
        self.durably(|network| network.run_until_quiet(keep_going))
    }

    fn run_until_quiet(&mut self, keep_going: KeepGoing) -> Result<(), Error> {
        for round in 0..MAX_ROUNDS {
            let timer_is_due =
                self.state().next_due().is_some_and(|due| due <= self.state().time());
            if !self.has_messages() && !timer_is_due {
                return Ok(());
            }
            self.patient_round(round, keep_going)?;
        }
        Err(Error::NeverQuiet { rounds: MAX_ROUNDS })
    }

    /// Moves the clock on. There is a round each second in which there is work, and one at the
    /// moment when anything falls due.
    pub fn advance(&mut self, duration: Duration, keep_going: KeepGoing) -> Result<(), Error> {
        self.durably(|network| network.run_for(duration, keep_going))
    }

    fn run_for(&mut self, duration: Duration, keep_going: KeepGoing) -> Result<(), Error> {
        let end = self.state().time() + duration;
        if end == Time::NEVER {
            return Err(Error::Misuse("The IC's clock ends in the year 2554.".into()));
        }
        for round in 0.. {
            let (state, now) = (self.state(), self.state().time());
            if now >= end {
                break;
            }
            let busy = self.has_messages().then(|| now + SECOND);
            let next = busy.into_iter().chain(state.next_appointment()).fold(end, Time::min);
            check(round, keep_going)?;
            self.round(next)?;
        }
        // Waits are what this timing leaves out, so what the last round began is finished too.
        // With a heartbeat, that would be more beats than seconds.
        for round in 1..=INSTANT_ROUNDS {
            if !self.has_messages() || self.state().has_heartbeats() {
                break;
            }
            self.patient_round(round - 1, keep_going)?;
        }
        Ok(())
    }

    fn has_messages(&self) -> bool {
        !self.node.pool.is_empty() || self.state().has_messages()
    }

    fn patient_round(&mut self, round: u64, keep_going: KeepGoing) -> Result<(), Error> {
        check(round, keep_going)?;
        let step = if round < INSTANT_ROUNDS { Duration::from_nanos(1) } else { SECOND };
        self.round(self.state().time() + step)
    }

    fn round(&mut self, time: Time) -> Result<(), Error> {
        let Self { node, custody, pooled, recorder } = self;
        recorder.open.extend((node.state.ingress_count()..).zip(pooled.drain(..)));
        let block = node.state.next_block(time, std::mem::take(&mut node.pool));
        match custody {
            Some(custody) => custody.journal.commit(node, block, recorder)?,
            None => node.execute(&block, recorder),
        };
        self.recorder.tidy(&self.node.state);
        Ok(())
    }

    /// A copy that lives in memory. Calls in flight go on in both, but report only to this one.
    pub fn fork(&self) -> Self {
        Self::around(self.node.clone(), None)
    }

    pub fn save(&self) -> Result<Saved, Error> {
        if self.custody.is_some() {
            return Err(Error::Misuse(
                "A network with a state_dir cannot be rolled back, as its log cannot. Use fork()."
                    .into(),
            ));
        }
        let pooled = self.pooled.iter().map(|trace| (None, trace));
        let running = self.recorder.open.iter().map(|(number, trace)| (Some(*number), trace));
        let copy =
            |(number, trace): (_, &SharedTrace)| (number, trace.clone(), trace.lock().clone());
        let open = pooled.chain(running).map(copy).collect();
        Ok(Saved { node: self.node.clone(), pooled: self.pooled.clone(), open })
    }

    pub fn restore(&mut self, saved: &Saved) {
        (self.node, self.pooled) = (saved.node.clone(), saved.pooled.clone());
        self.recorder.open.clear();
        for (number, trace, then) in &saved.open {
            *trace.lock() = then.clone();
            self.recorder.open.extend(number.map(|number| (number, trace.clone())));
        }
    }
}

/// The first round is free of the question, which keeps it off the path of a simple call.
fn check(round: u64, keep_going: KeepGoing) -> Result<(), Error> {
    if round == 0 || keep_going() { Ok(()) } else { Err(Error::Interrupted) }
}
