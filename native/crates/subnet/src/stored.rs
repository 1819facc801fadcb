//! A state on its way into a checkpoint, and out of one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_engine::{Module, Parts};
use cannery_pages::PageMap;
use cannery_protocol::{Principal, SubnetSpec};

use crate::canister::Canister;
use crate::state::State;

/// Names a memory from one round to the next.
#[derive(Clone, Copy)]
pub struct MemoryId {
    canister: Principal,
    snapshot: Option<u64>,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Heap,
    Stable,
    /// A snapshot keeps its module as a memory, since it may be uploaded in pieces.
    Module,
}

thread_local! {
    static SPEC: Cell<Option<Arc<SubnetSpec>>> = const { Cell::new(None) };
}

pub fn spec() -> Arc<SubnetSpec> {
    SPEC.take().expect("a state is deserialised only within `State::restore`")
}

impl State {
    /// Runs `deserialize`, and gives the state that comes of it what is not stored with it.
    pub fn restore<E>(
        spec: Arc<SubnetSpec>,
        parts: Parts,
        deserialize: impl FnOnce() -> Result<Self, E>,
    ) -> Result<Self, E> {
        SPEC.set(Some(spec));
        let mut state = parts.lend(deserialize)?;
        for id in state.canister_ids().collect::<Vec<_>>() {
            let canister = Arc::make_mut(&mut state.canisters[&id]);
            state.agenda.relist(canister, &state.spec, state.rent_collected_at);
        }
        Ok(state)
    }

    pub fn modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        let installed = self.canisters.values().filter_map(|canister| canister.module());
        installed.map(|module| (module.hash, module)).collect::<BTreeMap<_, _>>().into_values()
    }

    pub fn memories(&self) -> impl Iterator<Item = (MemoryId, &PageMap)> {
        self.canisters.values().flat_map(|canister| canister.memories())
    }

    /// Makes `user` a controller of every canister. Returns of how many it was none.
    pub fn grant_control(&mut self, user: Principal) -> usize {
        let is_foreign = |id: &Principal| !self.canisters[id].settings.is_controller(user);
        let foreign: Vec<_> = self.canister_ids().filter(is_foreign).collect();
        for id in &foreign {
            let canister = Arc::make_mut(&mut self.canisters[id]);
            Arc::make_mut(&mut canister.settings).controllers.insert(user);
        }
        foreign.len()
    }

    /// See [`PageMap::rebase`]. It changes no content.
    pub fn rebase(&mut self, id: MemoryId, earlier: &PageMap, stored: &PageMap) {
        let canister = self.canisters.get_mut(&id.canister).map(Arc::make_mut);
        if let Some(memory) = canister.and_then(|canister| canister.memory_mut(id)) {
            memory.rebase(earlier, stored);
        }
    }
}

impl Canister {
    fn memories(&self) -> impl Iterator<Item = (MemoryId, &PageMap)> {
        let id = |snapshot, kind| MemoryId { canister: self.id, snapshot, kind };
        let running = self.code.iter().map(|code| (None, &code.state));
        let frozen = self.snapshots.iter().map(|(number, it)| (Some(*number), &it.state));
        let states = running.chain(frozen).flat_map(move |(snapshot, state)| {
            [(id(snapshot, Kind::Heap), &state.heap), (id(snapshot, Kind::Stable), &state.stable)]
        });
        let modules = self
            .snapshots
            .iter()
            .map(move |(number, it)| (id(Some(*number), Kind::Module), &it.module));
        states.chain(modules).map(|(id, memory)| (id, &memory.pages))
    }

    fn memory_mut(&mut self, id: MemoryId) -> Option<&mut PageMap> {
        let (state, module) = match id.snapshot {
            None => (&mut self.code.as_mut()?.state, None),
            Some(number) => {
                let snapshot = Arc::make_mut(&mut self.snapshots).get_mut(&number)?;
                (&mut snapshot.state, Some(&mut snapshot.module))
            }
        };
        let memory = match id.kind {
            Kind::Heap => &mut state.heap,
            Kind::Stable => &mut state.stable,
            Kind::Module => module?,
        };
        Some(&mut memory.pages)
    }
}
