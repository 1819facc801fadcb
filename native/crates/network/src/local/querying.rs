//! Queries run on a snapshot, so they neither wait for the network nor hold it up.

use std::sync::Arc;

use cannery_engine::Engine;
use cannery_query::Queries;
use cannery_subnet::{Attention, Event, Observer, Query, State, address_of};

use super::{KeepGoing, Network, UserCall};
use crate::genesis::Topology;
use crate::trace::{SharedTrace, Tap};
use crate::{Error, state_tree};

pub struct Snapshot {
    states: Vec<State>,
    topology: Arc<Topology>,
    engine: Engine,
    queries: Queries,
    tap: Tap,
}

impl Network {
    pub fn query(&mut self, call: UserCall, keep_going: KeepGoing) -> Result<SharedTrace, Error> {
        self.snapshot_for(&call)?.query(call, keep_going)
    }

    /// The state of the node that takes this query.
    pub fn snapshot_for(&mut self, call: &UserCall) -> Result<Snapshot, Error> {
        let state = self.world.state_for_query(self.subnet_for(call)?, call.receiver).clone();
        Ok(self.snapshot_of(vec![state]))
    }

    /// Each subnet's certified state, for whatever queries may come.
    pub fn snapshot(&self) -> Snapshot {
        let certified = |subnet| self.world.certified_state(subnet).clone();
        self.snapshot_of((0..self.world.nodes.len()).map(certified).collect())
    }

    fn snapshot_of(&self, states: Vec<State>) -> Snapshot {
        let node = &self.world.nodes[0];
        let (topology, engine) = (node.topology.clone(), node.engine.clone());
        Snapshot {
            states,
            topology,
            engine,
            queries: self.queries.clone(),
            tap: self.tap().clone(),
        }
    }
}

impl Snapshot {
    pub fn query(&self, call: UserCall, keep_going: KeepGoing) -> Result<SharedTrace, Error> {
        let UserCall { sender, sender_info, receiver, method, arg, via } = call;
        let address = (self.states.len() > 1).then(|| address_of(receiver, &method, &arg).or(via));
        let host = address.flatten().and_then(|id| self.states.iter().find(|it| it.hosts(id)));
        let state = host.unwrap_or(&self.states[0]);
        let certificate =
            state_tree::data_certificate(state, &self.topology, receiver, state.time());
        let query = Query { sender, sender_info, receiver, method, arg, certificate };

        let trace = self.tap.begin(|trace| trace);
        let mut watch = Watch(&trace, &self.tap);
        let answer = self.queries.answer(state, &self.engine, query, &mut watch, keep_going);
        answer.map(|_is_in_the_trace| trace).map_err(|_| Error::Interrupted)
    }
}

struct Watch<'a>(&'a SharedTrace, &'a Tap);

impl Observer for Watch<'_> {
    fn observe(&mut self, event: Event) {
        if let Event::Printed { canister, text, .. } = &event {
            self.1.note_print(*canister, text);
        }
        self.0.lock().observe(event);
    }

    fn attention(&self) -> Attention {
        self.1.attention()
    }
}
