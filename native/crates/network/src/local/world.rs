//! Everything about a network in this process that a fork copies and a rollback restores.

use std::collections::{BTreeMap, VecDeque};

use cannery_protocol::{Principal, Time, encoding};
use cannery_subnet::{Event, Offered, Slice, State};
use serde::{Deserialize, Serialize};

use super::manual::Manual;
use super::outcalls::Mock;
use crate::node::Node;
use crate::orderer::{Orderer, Ticket, Timing};
use crate::trace::SharedTrace;

#[derive(Clone)]
pub struct World {
    pub nodes: Vec<Node>,
    pub conductor: Conductor,
    /// For each subnet, the states that a query might be answered from, oldest first. None are
    /// kept while that can only be the newest.
    pub past: Vec<VecDeque<State>>,
    /// For each subnet, what happened at each height that is yet to be certified.
    pub uncertified: Vec<VecDeque<(u64, Vec<Event>)>>,
    /// What is certified and on its way to the user, and when it arrives.
    pub replies: VecDeque<(Time, Vec<Event>)>,
    /// The traces of the calls that are in no block yet, by subnet.
    pub pooled: BTreeMap<(usize, Ticket), SharedTrace>,
    pub manual: Manual,
    pub mock: Option<Mock>,
}

/// What lies between the subnets, and is stored with them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conductor {
    pub now: Time,
    pub orderers: Vec<Orderer>,
    pub offered: Vec<Vec<Offered>>,
    /// Each subnet's last height, and the last that is certified.
    pub heights: Vec<u64>,
    pub certified: Vec<u64>,
    pub lag: u64,
    queries: u64,
}

impl Conductor {
    /// Offers all streams afresh. What their receivers have already, they will pass over.
    fn new(nodes: &[Node], timing: Timing) -> Self {
        let now = nodes.iter().map(|node| node.state.time()).max().expect("there is a subnet");
        let orderer = |index| Orderer::new(&nodes[0].topology.genesis, index, timing, now);
        let heights: Vec<_> = nodes.iter().map(|node| node.state.height()).collect();
        let mut conductor = Self {
            now,
            orderers: (0..nodes.len()).map(orderer).collect(),
            offered: vec![Vec::new(); nodes.len()],
            certified: heights.clone(),
            heights,
            lag: 0,
            queries: 0,
        };
        for (index, node) in nodes.iter().enumerate() {
            node.pool.iter().for_each(|it| _ = conductor.orderers[index].submit(it.clone(), now));
            let slices = node.state.slices(&mut conductor.offered[index]);
            conductor.offer(slices);
        }
        conductor
    }

    fn fits(&self, nodes: &[Node]) -> bool {
        let states = || nodes.iter().map(|node| &node.state);
        [self.orderers.len(), self.offered.len(), self.certified.len()] == [nodes.len(); 3]
            && self.heights.iter().copied().eq(states().map(State::height))
            && states().all(|state| state.time() <= self.now)
    }

    pub fn timing(&self) -> Timing {
        if self.orderers[0].model().is_some() { Timing::Mainnet } else { Timing::Instant }
    }

    pub fn offer(&mut self, slices: Vec<Slice>) {
        slices.into_iter().for_each(|slice| self.orderers[slice.to].offer(slice, self.now));
    }

    /// Whether it could be made again from the nodes alone.
    fn is_plain(&self) -> bool {
        let [only] = &self.orderers[..] else { return false };
        only.is_sound() && only.model().is_none() && self.lag == 0
    }
}

impl World {
    /// The stored conductor is good only if no subnet has gone on since, as after a crash one has.
    pub fn new(nodes: Vec<Node>) -> Self {
        let stored = encoding::decode::<Conductor>(&nodes[0].conductor).ok();
        let conductor = match stored.filter(|it| !it.orderers.is_empty()) {
            Some(stored) if stored.fits(&nodes) => stored,
            Some(stale) => Conductor { lag: stale.lag, ..Conductor::new(&nodes, stale.timing()) },
            None => Conductor::new(&nodes, Timing::Instant),
        };
        let mut world = Self {
            past: vec![VecDeque::new(); nodes.len()],
            uncertified: vec![VecDeque::new(); nodes.len()],
            replies: VecDeque::new(),
            pooled: BTreeMap::new(),
            manual: Manual::default(),
            mock: None,
            nodes,
            conductor,
        };
        (0..world.nodes.len()).for_each(|subnet| world.remember(subnet));
        world
    }

    /// Puts into the nodes what a checkpoint must hold besides their states.
    pub fn stow(&mut self) {
        for (node, orderer) in self.nodes.iter_mut().zip(&self.conductor.orderers) {
            node.pool = orderer.pool().cloned().collect();
        }
        let conductor = (!self.conductor.is_plain()).then(|| encoding::encode(&self.conductor));
        self.nodes[0].conductor = conductor.unwrap_or_default().into();
    }

    pub fn configure(&mut self, timing: Option<Timing>, lag: Option<u64>) {
        let lag = lag.unwrap_or(self.conductor.lag);
        if let Some(timing) = timing.filter(|&timing| timing != self.conductor.timing()) {
            self.stow();
            let old = std::mem::replace(&mut self.conductor, Conductor::new(&self.nodes, timing));
            for (index, (new, old)) in
                self.conductor.orderers.iter_mut().zip(old.orderers).enumerate()
            {
                let genesis = &self.nodes[index].topology.genesis;
                old.faults().into_iter().for_each(|fault| _ = new.inject(fault, index, genesis));
            }
            self.conductor.now = old.now;
        }
        self.conductor.lag = lag;
        self.forget_past();
    }

    /// From now on, no query sees a state older than the newest.
    pub fn forget_past(&mut self) {
        self.past.iter_mut().for_each(VecDeque::clear);
        (0..self.nodes.len()).for_each(|subnet| self.remember(subnet));
    }

    /// Keeps a subnet's newest state for queries, and forgets those that no node has any more.
    pub fn remember(&mut self, subnet: usize) {
        let (Conductor { lag, certified, .. }, past) = (&self.conductor, &mut self.past[subnet]);
        if *lag > 0 || self.conductor.timing() == Timing::Mainnet {
            past.push_back(self.nodes[subnet].state.clone());
            let oldest = certified[subnet].saturating_sub(*lag);
            while past.get(1).is_some_and(|next| next.height() <= oldest) {
                past.pop_front();
            }
        }
    }

    /// The state of the node that takes the next query. One that is yet to install the canister's
    /// code is passed over, or every test would have to wait after deploying.
    pub fn state_for_query(&mut self, subnet: usize, canister: Principal) -> &State {
        let (node, past, conductor) =
            (&self.nodes[subnet], &self.past[subnet], &mut self.conductor);
        let behind = match conductor.lag {
            0 => 0,
            lag => {
                conductor.queries += 1;
                node.topology.genesis.random("cannery lag", conductor.queries) % (lag + 1)
            }
        };
        let place = |height| past.partition_point(|it| it.height() <= height).saturating_sub(1);
        let certified = conductor.certified[subnet];
        let [stale, fresh] = [certified.saturating_sub(behind), certified].map(place);
        let code = |state: &State| Some(state.canister(canister)?.installed_at());
        let mut states = past.iter().take(fresh + 1).skip(stale);
        states.find(|state| code(state) == code(&past[fresh])).unwrap_or(&node.state)
    }

    pub fn certified_state(&self, subnet: usize) -> &State {
        let (past, height) = (&self.past[subnet], self.conductor.certified[subnet]);
        let certified = past.iter().rfind(|state| state.height() <= height).or(past.front());
        certified.unwrap_or(&self.nodes[subnet].state)
    }

    /// The subnets that are making blocks.
    pub fn live(&self) -> impl Iterator<Item = (&State, &Orderer)> {
        let all = self.nodes.iter().map(|node| &node.state).zip(&self.conductor.orderers);
        all.filter(|(_, orderer)| !orderer.is_halted())
    }

    /// Whether running on would move a message.
    pub fn has_work(&self) -> bool {
        self.live().any(|(state, orderer)| {
            let is_mocked = self.mock.is_some() && state.outcalls(0).next().is_some();
            orderer.has_work() || state.has_messages_under(&self.manual) || is_mocked
        })
    }

    pub fn earliest(&self, when: impl Fn(&State) -> Option<Time>) -> Option<Time> {
        self.live().filter_map(|(state, _)| when(state)).min()
    }

    /// Whether no call can have any more of a story.
    pub fn is_silent(&self) -> bool {
        let is_quiet = |state: &State| {
            !state.has_messages() && state.next_timeout().is_none() && !state.is_migrating()
        };
        self.nodes.iter().all(|node| is_quiet(&node.state))
            && self.conductor.orderers.iter().all(|it| !it.has_work() && it.is_sound())
            && self.uncertified.iter().all(VecDeque::is_empty)
            && self.replies.is_empty()
    }

    /// A fault that messages are waiting on.
    pub fn obstacle(&self) -> Option<String> {
        let mut subnets = self.nodes.iter().zip(&self.conductor.orderers).enumerate();
        subnets.find_map(|(index, (Node { state, topology, .. }, orderer))| {
            orderer.obstacle(index, state.has_messages(), &topology.genesis)
        })
    }
}
