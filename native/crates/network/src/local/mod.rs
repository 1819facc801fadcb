//! A network in the caller's own process, on virtual time, which runs only when it is told to.

mod amending;
mod custody;
mod exploring;
mod http;
mod manual;
mod outcalls;
mod querying;
mod rounds;
mod waits;
mod world;

use std::sync::Arc;

use cannery_engine::{Engine, Frames};
use cannery_protocol::{Blob, Ingress, MAX_INGRESS_TTL, Principal, SenderInfo, Time, encoding};
use cannery_query::Queries;
use cannery_subnet::{State, address_of};
use serde_json::{Value, json};

use self::custody::Custody;
pub use self::manual::Hold;
pub use self::outcalls::Mock;
pub use self::querying::Snapshot;
use self::world::World;
use crate::description::describe;
use crate::node::Node;
use crate::orderer::{Fault, Timing};
use crate::trace::{Recorder, SharedTrace, Tap, Trace};
use crate::{Error, Genesis};

/// What a call pays for besides its method name and argument, having no signed envelope to weigh.
const NOMINAL_ENVELOPE_BYTES: u64 = 300;

/// Asked between rounds; `false` ends the wait.
pub type KeepGoing<'a> = &'a mut dyn FnMut() -> bool;

pub struct Network {
    world: World,
    custody: Option<Custody>,
    recorder: Recorder,
    pub queries: Queries,
    /// It is no part of the world, so a rollback leaves it alone.
    profiling: Option<Frames>,
}

pub struct UserCall {
    pub sender: Principal,
    pub sender_info: Option<Arc<SenderInfo>>,
    pub receiver: Principal,
    pub method: Arc<str>,
    pub arg: Blob,
    /// An id on the subnet that the call should go to, where the call itself names none.
    pub via: Option<Principal>,
}

/// A moment that a network can be taken back to.
pub struct Saved {
    world: World,
    /// The traces that were still growing, and what they held.
    open: Vec<(Option<u64>, SharedTrace, Trace)>,
}

impl Network {
    pub fn new(genesis: Genesis, engine: Engine) -> Result<Self, Error> {
        Ok(Self::around(World::new(Node::all_of(genesis, &engine)?), None))
    }

    fn around(world: World, custody: Option<Custody>) -> Self {
        let (recorder, queries) = (Recorder::default(), Queries::new(Default::default()));
        Self { world, custody, recorder, queries, profiling: None }
    }

    /// Calls in flight go on. With a `lag`, a query is answered by a node up to that many heights
    /// behind.
    pub fn configure(&mut self, timing: Option<Timing>, lag: Option<u64>) {
        self.world.configure(timing, lag);
    }

    pub fn describe(&self) -> String {
        let subnet = |(node, orderer): (&Node, &crate::orderer::Orderer)| {
            let mut description = describe(&node.state, &node.topology.genesis);
            description["faults"] = json!(orderer.faults());
            description
        };
        let conductor = &self.world.conductor;
        let subnets: Value = self.world.nodes.iter().zip(&conductor.orderers).map(subnet).collect();
        json!({ "timing": conductor.timing(), "lag": conductor.lag, "subnets": subnets })
            .to_string()
    }

    pub fn time(&self) -> Time {
        self.world.conductor.now
    }

    pub fn state(&self, subnet: usize) -> &State {
        &self.world.nodes[subnet].state
    }

    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.world.nodes.iter().map(|node| &node.state)
    }

    /// In DER.
    pub fn public_key(&self, subnet: usize) -> &[u8] {
        &self.world.nodes[subnet].topology.keys[subnet].subnet.public_der
    }

    /// The subnet that hosts an id, if any does.
    pub fn locate(&self, id: Principal) -> Result<Option<usize>, Error> {
        match self.states().position(|state| state.hosts(id)) {
            None if self.state(0).route(id).is_some() => Err(Error::Stuck(format!(
                "Canister {id} is on its way between subnets. {}",
                self.world.obstacle().unwrap_or_else(|| "Use settle() to wait for it.".into())
            ))),
            host => Ok(host),
        }
    }

    /// Includes the calls that are submitted and in no block yet, the faults and the models.
    pub fn state_hash(&self) -> [u8; 32] {
        let orderers = &self.world.conductor.orderers;
        let others = self.states().skip(1).map(|state| state.hash().to_vec());
        let pools = orderers.iter().flat_map(|it| it.pool()).map(encoding::encode);
        let faults =
            orderers.iter().filter(|it| !it.is_sound()).map(|it| encoding::encode(&it.faults()));
        let models = orderers.iter().filter_map(|it| it.model()).map(encoding::encode);
        let parts = others.chain(pools).chain(faults).chain(models);
        parts.fold(self.state(0).hash(), |hash, part| blake3::keyed_hash(&hash, &part).into())
    }

    pub fn tap(&self) -> &Tap {
        &self.recorder.tap
    }

    fn subnet_for(&self, call: &UserCall) -> Result<usize, Error> {
        if self.world.nodes.len() == 1 {
            return Ok(0);
        }
        let Some(id) = address_of(call.receiver, &call.method, &call.arg).or(call.via) else {
            return Ok(0);
        };
        Ok(self.locate(id)?.unwrap_or(0))
    }

    /// Runs no round. A call that a node would turn away has its answer at once.
    pub fn submit(&mut self, call: UserCall) -> Result<SharedTrace, Error> {
        let (subnet, now) = (self.subnet_for(&call)?, self.time());
        let Node { state, engine, .. } = &self.world.nodes[subnet];
        let UserCall { sender, sender_info, receiver, method, arg, .. } = call;
        let envelope_bytes = NOMINAL_ENVELOPE_BYTES + (method.len() + arg.len()) as u64;
        let limit = state.spec().limits.ingress_bytes;
        if envelope_bytes > limit {
            return Err(Error::Misuse(format!(
                "The call to {method} takes {envelope_bytes} bytes, and a message may take \
                 {limit}. Send the data in pieces."
            )));
        }
        let ingress = Ingress {
            request_id: None,
            sender,
            sender_info,
            receiver,
            method,
            arg,
            expiry: now + MAX_INGRESS_TTL,
            envelope_bytes,
            address: None,
        };
        let mut on_print = |text| self.tap().note_print(receiver, &text);
        let Err(reject) = state.admit(&ingress, engine, &mut on_print) else {
            return Ok(self.enter(subnet, ingress));
        };
        let trace = self.new_trace(subnet);
        trace.lock().refuse(&ingress, reject);
        Ok(trace)
    }

    /// Puts a call that has been admitted in line for a block.
    fn enter(&mut self, subnet: usize, ingress: Ingress) -> SharedTrace {
        let (trace, now) = (self.new_trace(subnet), self.time());
        let ticket = self.world.conductor.orderers[subnet].submit(ingress, now);
        self.world.pooled.insert((subnet, ticket), trace.clone());
        trace
    }

    fn new_trace(&self, subnet: usize) -> SharedTrace {
        self.tap().begin(|trace| trace.submitted(subnet, self.time()))
    }

    pub fn set_profiling(&mut self, frames: Option<Frames>) {
        self.profiling = frames;
        self.world.nodes.iter_mut().for_each(|node| node.engine.set_profiling(frames));
    }

    pub fn inject(&mut self, subnet: usize, fault: Fault) -> Result<(), Error> {
        self.durably(Self::run_models_to_now)?;
        let genesis = &self.world.nodes[subnet].topology.genesis;
        self.world.conductor.orderers[subnet].inject(fault, subnet, genesis)
    }

    /// One fault, if it is there, or all of the subnet's.
    pub fn heal(&mut self, subnet: usize, fault: Option<&Fault>) -> Result<(), Error> {
        self.durably(Self::run_models_to_now)?;
        let slices = self.world.conductor.orderers[subnet].heal(fault);
        self.world.conductor.offer(slices);
        Ok(())
    }

    /// A copy that lives in memory. Calls in flight go on in both, but report only to this one.
    pub fn fork(&self) -> Self {
        let mut fork = Self {
            world: World { pooled: Default::default(), ..self.world.clone() },
            custody: None,
            recorder: Recorder::default(),
            queries: self.queries.clone(),
            profiling: None,
        };
        fork.set_profiling(None);
        fork.tap().set_tracing(self.tap().is_tracing());
        fork
    }

    pub fn save(&self) -> Result<Saved, Error> {
        if self.custody.is_some() {
            return Err(Error::Misuse(
                "A network with a state_dir cannot be rolled back, as its log cannot. Use fork()."
                    .into(),
            ));
        }
        let pooled = self.world.pooled.values().map(|trace| (None, trace));
        let running = self.recorder.open.iter().map(|(number, trace)| (Some(*number), trace));
        let copy =
            |(number, trace): (_, &SharedTrace)| (number, trace.clone(), trace.lock().clone());
        Ok(Saved { world: self.world.clone(), open: pooled.chain(running).map(copy).collect() })
    }

    pub fn restore(&mut self, saved: &Saved) {
        self.world = saved.world.clone();
        self.set_profiling(self.profiling);
        self.recorder.tasks.clear();
        self.recorder.open.clear();
        for (number, trace, then) in &saved.open {
            *trace.lock() = then.clone();
            self.recorder.open.extend(number.map(|number| (number, trace.clone())));
        }
    }
}
