//! A subnet's whole state.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use cannery_engine::{Module, Room};
use cannery_protocol::{
    Cycles, MANAGEMENT, Message, Principal, RequestId, SUBNET_MEMORY, SubnetSpec, Time,
};
use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::agenda::Agenda;
use crate::canister::Canister;
use crate::event::Attention;
use crate::history::{IngressHistory, IngressRecord};
use crate::management::Management;
use crate::migration::Migration;
use crate::outcall::Outcalls;
use crate::policy::{Mainnet, Policy};
use crate::priority::Priorities;
use crate::scope::Scope;
use crate::stream::Link;

const MAX_CALLBACKS: u64 = 1_000_000;
/// Each subnet numbers users' calls from a start of its own, so that no two are alike.
const INGRESS_BITS: u32 = 48;

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    #[serde(skip, default = "crate::stored::spec")]
    pub(crate) spec: Arc<SubnetSpec>,
    pub(crate) height: u64,
    pub(crate) time: Time,
    pub(crate) canisters: OrdMap<Principal, Arc<Canister>>,
    pub(crate) management: Management,
    pub(crate) outcalls: Outcalls,
    /// The subnet's stream to itself: messages that will be delivered in the next round.
    pub(crate) loopback: VecDeque<Message>,
    /// To each subnet, by its place. This one's own stays empty.
    pub(crate) links: Vec<Link>,
    /// The exceptions to the subnets' ranges.
    pub(crate) moved: OrdMap<Principal, usize>,
    pub(crate) migration: Option<Box<Migration>>,
    pub(crate) history: IngressHistory,
    pub(crate) ingress_count: u64,
    pub(crate) priorities: Priorities,
    pub(crate) rent_collected_at: Time,
    /// Bytes written since the last checkpoint height.
    pub(crate) heap_delta: u64,
    pub(crate) transactions: u64,
    /// Fees that are in no present canister's account of what it has spent.
    pub(crate) other_fees: Cycles,
    #[serde(skip)]
    pub(crate) agenda: Agenda,
}

pub struct Metrics {
    pub canisters: u64,
    pub memory_bytes: u64,
    pub consumed: Cycles,
    pub transactions: u64,
}

impl State {
    pub fn new(spec: Arc<SubnetSpec>, time: Time) -> Self {
        Self {
            links: vec![Link::default(); spec.peers.len()],
            moved: OrdMap::new(),
            migration: None,
            ingress_count: (spec.index as u64) << INGRESS_BITS,
            spec,
            height: 0,
            time,
            canisters: OrdMap::new(),
            management: Management::default(),
            outcalls: Outcalls::default(),
            loopback: VecDeque::new(),
            history: IngressHistory::default(),
            priorities: Priorities::default(),
            rent_collected_at: time,
            heap_delta: 0,
            transactions: 0,
            other_fees: Cycles::ZERO,
            agenda: Agenda::default(),
        }
    }

    pub fn spec(&self) -> &Arc<SubnetSpec> {
        &self.spec
    }

    pub fn height(&self) -> u64 {
        self.height
    }

    pub fn time(&self) -> Time {
        self.time
    }

    /// The number of the call that the next ingress message in a block will be.
    pub fn ingress_count(&self) -> u64 {
        self.ingress_count
    }

    pub fn ingress(&self, id: &RequestId) -> Option<&IngressRecord> {
        self.history.records.get(id)
    }

    /// Without those that are built in.
    pub fn canister_count(&self) -> usize {
        self.canisters.len() - self.built_in().count()
    }

    pub fn users_canisters(&self) -> impl Iterator<Item = Principal> {
        let built_in: Vec<_> = self.built_in().map(|it| it.id).collect();
        self.canister_ids().filter(move |id| !built_in.contains(id))
    }

    pub fn memory_bytes(&self) -> u64 {
        self.agenda.usage.memory_bytes
    }

    pub fn metrics(&self) -> Metrics {
        let spent = self.canisters.values().map(|canister| canister.cycles_spent());
        Metrics {
            canisters: self.canisters.len() as u64,
            memory_bytes: self.memory_bytes(),
            consumed: spent.sum::<Cycles>() + self.other_fees,
            transactions: self.transactions,
        }
    }

    /// The canisters that someone is waiting on to stop, and the callees that each still awaits.
    pub fn stopping(&self) -> impl Iterator<Item = (Principal, Vec<Principal>)> {
        let waiting =
            self.agenda.timeouts.due(Time::NEVER).into_iter().map(|id| &self.canisters[&id]);
        waiting
            .filter(|canister| !canister.is_running())
            .map(|canister| (canister.id, canister.calls.awaited().keys().copied().collect()))
    }

    pub fn canister_ids(&self) -> impl Iterator<Item = Principal> {
        self.canisters.keys().copied()
    }

    pub fn module(&self, id: Principal) -> Option<&Arc<Module>> {
        self.canisters.get(&id)?.module()
    }

    /// A canister as it would be with its rent paid.
    pub fn canister(&self, id: Principal) -> Option<Cow<'_, Canister>> {
        let mut canister = Cow::Borrowed(&**self.canisters.get(&id)?);
        if canister.owes_rent(self.rent_collected_at) {
            canister.to_mut().pay_rent(self.rent_collected_at, &mut self.scope(Attention::Nothing));
        }
        Some(canister)
    }

    /// Whether a round now would move a message or go on with an execution.
    pub fn has_messages(&self) -> bool {
        self.has_messages_under(&Mainnet)
    }

    pub fn has_messages_under(&self, policy: &dyn Policy) -> bool {
        !(self.agenda.ready.is_empty()
            && self.agenda.can_stop.is_empty()
            && self.management.is_idle())
            || self.can_deliver(policy)
            || self.can_migrate()
    }

    pub fn has_heartbeats(&self) -> bool {
        !self.agenda.heartbeats.is_empty()
    }

    /// When a timer or a timeout next falls due.
    pub fn next_due(&self) -> Option<Time> {
        self.agenda.timers.first().into_iter().chain(self.next_timeout()).min()
    }

    /// When a bounded wait, an outcall, a request to stop or one with no room in its stream next
    /// times out.
    pub fn next_timeout(&self) -> Option<Time> {
        let here = self.agenda.timeouts.first().into_iter().chain(self.outcalls.next_timeout());
        self.links.iter().filter_map(Link::next_timeout).chain(here).min()
    }

    /// Cycles that are attached to messages here, and so in no canister's balance.
    pub fn cycles_in_flight(&self) -> Cycles {
        let held = self.canisters.values().map(|canister| canister.cycles_in_flight());
        let parked = self.migration.iter().flat_map(|migration| &migration.parked);
        let travelling = self.loopback.iter().chain(parked).map(Message::cycles);
        let fetching = self.outcalls.waiting.values().map(|outcall| outcall.refund);
        held.chain(travelling).chain(fetching).sum::<Cycles>() + self.management.cycles_in_flight()
    }

    pub fn hash(&self) -> [u8; 32] {
        let SubnetSpec { id, kind, profile, fees, seed, backtraces, .. } = &*self.spec;
        let whole = ((id, kind, profile.name, fees, seed, backtraces), self);
        let hasher = postcard::to_io(&whole, blake3::Hasher::new()).expect("hashing cannot fail");
        hasher.finalize().into()
    }

    pub(crate) fn scope(&self, attention: Attention) -> Scope {
        Scope::new(self.spec.clone(), self.time, self.height, attention)
    }

    /// The one way to change a canister: its rent is paid first, and the agenda follows after.
    pub(crate) fn update<T>(
        &mut self,
        id: Principal,
        scope: &mut Scope,
        change: impl FnOnce(&mut Canister, &mut Scope) -> T,
    ) -> Option<T> {
        let canister = Arc::make_mut(self.canisters.get_mut(&id)?);
        canister.pay_rent(self.rent_collected_at, scope);
        let result = change(canister, scope);
        self.agenda.list(canister, &self.spec, self.rent_collected_at);
        Some(result)
    }

    /// Adds a canister, or puts back a changed copy of one.
    pub(crate) fn insert(&mut self, mut canister: Canister) {
        assert_ne!(canister.id, MANAGEMENT);
        self.agenda.list(&mut canister, &self.spec, self.rent_collected_at);
        self.canisters.insert(canister.id, Arc::new(canister));
    }

    pub(crate) fn remove(&mut self, id: Principal) {
        if let Some(canister) = self.canisters.remove(&id) {
            self.agenda.unlist(&canister);
        }
    }

    /// One of `shares` equal parts of what the subnet has left.
    pub(crate) fn room(&self, shares: u64) -> Room {
        let usage = self.agenda.usage;
        let left = |capacity: u64, used| capacity.saturating_sub(used) / shares;
        Room {
            subnet_bytes: usage.memory_bytes,
            memory_bytes: left(SUBNET_MEMORY, usage.memory_bytes),
            message_bytes: left(self.spec.limits.guaranteed_bytes, usage.guaranteed_bytes),
            calls: left(MAX_CALLBACKS, usage.callbacks),
        }
    }
}
