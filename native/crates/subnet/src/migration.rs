//! Moves one canister to another subnet, with all that it has under way, while the rest go on.
//!
//! The subnets agree on it through their streams, so it survives whatever those do:
//!
//! 1. The source sends `Hold` to all the others. Each parks its messages for the canister from then
//!    on, and answers `Held`. Streams keep their order, so what it sent earlier has then arrived.
//! 2. The source takes the canister out, and sends it to the target in `Pages`.
//! 3. It sends `Moved` to all. Each routes to the target from then on, and lets go of what it had
//!    parked, among it anything from the canister's new home that overtook this notice.
//!
//! The host sees to it that only one canister is moving at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use cannery_engine::{Engine, Memory, Parts};
use cannery_pages::{PAGE_SIZE, PageMap};
use cannery_protocol::{Blob, Cause, Ingress, Message, Principal, RequestId, encoding};
use imbl::Vector;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::canister::Canister;
use crate::canister::inputs::{Input, Source};
use crate::history::IngressRecord;
use crate::outcall::Waiting;
use crate::scope::Scope;
use crate::state::State;
use crate::stream::Entry;

const PAGES_AT_ONCE: usize = 250;

/// An order to the subnet that hosts the id. There need be no canister at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub canister: Principal,
    pub to: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Notice {
    Hold(Move),
    Held,
    /// Each by the place of its memory in the luggage, and its index.
    Pages(Vec<(usize, u64, Blob)>),
    Moved {
        label_bytes: u64,
    },
    /// A user's call that reached the old home too late.
    Ingress(Cause, Box<Ingress>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Migration {
    pub order: Move,
    stage: Stage,
    /// The canister as memories, of which the first holds its `Label`. Empty but at the two ends.
    pub luggage: Vec<Memory>,
    pub parked: Vector<Message>,
    pub parked_ingress: Vector<(Cause, Ingress)>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    /// On every subnet but the source.
    Holding,
    /// It still runs, until these subnets have answered.
    Asking(BTreeSet<usize>),
    /// These pages are left.
    Sending(Vector<(usize, u64)>),
}

/// All of the luggage but the pages.
#[derive(Serialize, Deserialize)]
struct Label {
    module: Option<Blob>,
    /// A `Traveller`, which takes the module and the memories to read.
    traveller: Blob,
}

#[derive(Serialize, Deserialize)]
struct Traveller {
    canister: Option<Canister>,
    /// Calls to the management canister about it, and its outcalls, whose transforms it runs.
    calls: Vec<Call>,
    outcalls: Vec<Waiting>,
    records: Vec<(RequestId, IngressRecord)>,
}

impl Notice {
    pub fn payload_bytes(&self) -> u64 {
        match self {
            Self::Pages(pages) => (pages.len() * PAGE_SIZE) as u64,
            Self::Ingress(_, ingress) => ingress.envelope_bytes,
            Self::Hold(_) | Self::Held | Self::Moved { .. } => 0,
        }
    }
}

impl Migration {
    fn new(order: Move, stage: Stage) -> Option<Box<Self>> {
        let (parked, parked_ingress) = Default::default();
        Some(Box::new(Self { order, stage, luggage: Vec::new(), parked, parked_ingress }))
    }

    /// Whether messages for `canister` must wait.
    pub fn holds(&self, canister: Principal) -> bool {
        self.order.canister == canister && !matches!(self.stage, Stage::Asking(_))
    }
}

impl State {
    pub fn is_migrating(&self) -> bool {
        self.migration.is_some()
    }

    /// Whether a round now would bring a migration on.
    pub(crate) fn can_migrate(&self) -> bool {
        self.migration.as_ref().is_some_and(|migration| match &migration.stage {
            Stage::Holding => false,
            Stage::Asking(awaited) => awaited.is_empty(),
            Stage::Sending(_) => self.links[migration.order.to].has_room(),
        })
    }

    pub(crate) fn begin_migration(&mut self, order: Move) {
        let is_elsewhere = order.to != self.spec.index && order.to < self.links.len();
        if is_elsewhere && self.hosts(order.canister) && self.migration.is_none() {
            self.migration = Migration::new(order, Stage::Asking(self.others().collect()));
            self.tell_others(&Notice::Hold(order));
        }
    }

    pub(crate) fn hear(
        &mut self,
        notice: &Notice,
        from: usize,
        engine: &Engine,
        scope: &mut Scope,
    ) {
        match (notice, self.migration.as_deref_mut()) {
            (Notice::Ingress(cause, ingress), _) => self.take_ingress(*cause, ingress, scope),
            (Notice::Hold(order), _) => {
                self.migration = Migration::new(*order, Stage::Holding);
                self.links[from].push(Entry::Notice(Notice::Held), self.time);
            }
            (Notice::Held, Some(Migration { stage: Stage::Asking(awaited), .. })) => {
                awaited.remove(&from);
            }
            (Notice::Pages(pages), Some(Migration { luggage, .. })) => {
                for (place, index, page) in pages {
                    luggage.resize(luggage.len().max(place + 1), Memory::default());
                    luggage[*place].pages.write(index * PAGE_SIZE as u64, page);
                }
            }
            (Notice::Moved { label_bytes }, Some(migration)) => {
                if migration.order.to == self.spec.index {
                    let traveller = unpack(&migration.luggage, *label_bytes, engine);
                    self.settle_in(traveller, scope);
                }
                self.end_migration(scope);
            }
            _ => unreachable!("one canister moves at a time"),
        }
    }

    /// Runs when the round's messages have been delivered, so that none is on its way here.
    pub(crate) fn carry_on_migration(&mut self, scope: &mut Scope) {
        let Some(order) = self.migration.as_ref().map(|migration| migration.order) else { return };
        let is_installing = self.management.installing() == Some(&order.canister);
        if self.can_migrate() && self.hosts(order.canister) && !is_installing {
            let luggage = pack(&self.take_out(order.canister, scope));
            let pages = luggage.iter().enumerate().flat_map(|(place, memory)| {
                memory.pages.indices().map(move |index| (place, index))
            });
            let migration = self.migration.as_mut().expect("it was there above");
            (migration.stage, migration.luggage) = (Stage::Sending(pages.collect()), luggage);
        }

        let link = &mut self.links[order.to];
        let Some(Migration { stage: Stage::Sending(left), luggage, .. }) =
            self.migration.as_deref_mut()
        else {
            return;
        };
        while link.has_room() && !left.is_empty() {
            let read = |(place, index): (usize, u64)| {
                (place, index, luggage[place].pages.page(index)[..].into())
            };
            let pages = left.slice(..left.len().min(PAGES_AT_ONCE)).into_iter().map(read);
            link.push(Entry::Notice(Notice::Pages(pages.collect())), self.time);
            link.fill(self.spec.peers[order.to].kind);
        }
        if left.is_empty() {
            let moved = Notice::Moved { label_bytes: luggage[0].bytes };
            self.tell_others(&moved);
            self.end_migration(scope);
        }
    }

    fn take_out(&mut self, id: Principal, scope: &mut Scope) -> Traveller {
        let canister = self.update(id, scope, |canister, scope| {
            canister.abort_long_execution();
            canister.carry_debts(scope.height, 0, &scope.spec.limits);
            canister.clone()
        });
        self.remove(id);
        let is_its_outcall =
            |call: &Call| call.origin.caller == id && &*call.method == "http_request";
        let is_about_it = |input: &Input| matches!(input, Input::Call(call) if call.subject == Some(id) || is_its_outcall(call));
        let calls =
            self.management.inputs.take(is_about_it).into_iter().filter_map(Input::into_call);
        for (request, status) in scope.statuses.drain(..) {
            self.history.set_status(request, status, self.time);
        }
        let (outcalls, records) = (self.outcalls.take_of(id), self.history.take_about(id));
        Traveller { canister, calls: calls.collect(), outcalls, records }
    }

    fn settle_in(&mut self, traveller: Traveller, scope: &mut Scope) {
        let Traveller { canister, calls, outcalls, records } = traveller;
        if let Some(mut canister) = canister {
            canister.carry_debts(0, self.height, &self.spec.limits);
            canister.reprice_long_execution(scope);
            canister.listing = Default::default();
            self.insert(canister);
        }
        for call in calls {
            let source = if call.origin.is_user() { Source::Ingress } else { Source::Remote };
            self.management.inputs.push(Input::Call(call), source);
        }
        outcalls.into_iter().for_each(|outcall| self.await_outcall(outcall));
        for (request, record) in records {
            self.history.adopt(request, record, self.time);
        }
    }

    fn end_migration(&mut self, scope: &mut Scope) {
        let Migration { order: Move { canister, to }, parked, parked_ingress, .. } =
            *self.migration.take().expect("one is under way");
        match self.spec.home_of(canister) == Some(to) {
            true => self.moved.remove(&canister),
            false => self.moved.insert(canister, to),
        };
        parked.into_iter().for_each(|message| self.dispatch_message(message, scope));
        for (cause, ingress) in parked_ingress {
            self.take_ingress(cause, &ingress, scope);
        }
    }

    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let own = self.spec.index;
        (0..self.links.len()).filter(move |&peer| peer != own)
    }

    fn tell_others(&mut self, notice: &Notice) {
        for peer in self.others() {
            self.links[peer].push(Entry::Notice(notice.clone()), self.time);
        }
    }
}

fn pack(traveller: &Traveller) -> Vec<Memory> {
    let module = traveller.canister.as_ref().and_then(Canister::module).map(|it| it.bytes.clone());
    let label = encoding::encode(&Label { module, traveller: encoding::encode(traveller).into() });
    let mut first = Memory { pages: PageMap::default(), bytes: label.len() as u64 };
    first.pages.write(0, &label);
    let memories = traveller.canister.iter().flat_map(Canister::memories);
    let others = memories.map(|(_, pages)| Memory { pages: pages.clone(), bytes: 0 });
    [first].into_iter().chain(others).collect()
}

fn unpack(luggage: &[Memory], label_bytes: u64, engine: &Engine) -> Traveller {
    let mut label = vec![0; label_bytes as usize];
    luggage[0].pages.read(0, &mut label);
    let Label { module, traveller } = encoding::decode(&label).expect("a subnet wrote it");
    let load = |bytes| -> Arc<_> { engine.load(bytes).expect("it ran on the other subnet") };
    // A memory of zeros has no pages to send.
    let memories = luggage.iter().map(|memory| memory.pages.clone()).chain([PageMap::default()]);
    let parts = Parts::new(memories.collect(), module.into_iter().map(load).collect());
    parts.lend(|| encoding::decode(&traveller)).expect("a subnet wrote it")
}
