//! One canister's state.

pub(crate) mod archive;
pub(crate) mod calls;
mod funds;
pub(crate) mod inputs;
pub(crate) mod summary;

use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_engine::{CanisterView, Hook, Module, Parts, WasmState};
use cannery_protocol::{
    Account, Answer, Blob, Cause, Cycles, ErrorCode, Fee, KIB, Log, MAX_WASM32_HEAP, Principal,
    Reject, Response, Settings, Time,
};
use serde::{Deserialize, Serialize};

use self::archive::{CHUNK_BYTES, Chunks, GLOBAL_BYTES, History, Snapshot};
use self::calls::Calls;
use self::funds::Debt;
use self::inputs::{Input, Inputs, Source};
use crate::agenda::Listing;
use crate::call::Origin;
use crate::event::Event;
use crate::execution::{LongExecution, Tasks};
use crate::scope::Scope;

/// A log that is switched on has a header and an index besides its records.
const LOG_OVERHEAD: u64 = 8 * KIB;

#[derive(Clone, Serialize, Deserialize)]
pub struct Canister {
    pub id: Principal,
    pub account: Account,
    pub settings: Arc<Settings>,
    pub version: u64,
    pub certified_data: Blob,
    pub log: Arc<Log>,
    pub created_at: Time,
    pub(crate) status: Status,
    pub(crate) code: Option<Code>,
    pub(crate) timer: Option<Time>,
    pub(crate) low_memory: LowMemory,
    pub(crate) history: Arc<History>,
    pub(crate) chunks: Chunks,
    pub(crate) snapshots: Arc<BTreeMap<u64, Snapshot>>,
    pub(crate) next_snapshot: u64,

    pub(crate) inputs: Inputs,
    pub(crate) calls: Calls,
    pub(crate) tasks: Tasks,
    pub(crate) long_execution: Option<Box<LongExecution>>,
    /// An install on it spans rounds.
    pub(crate) installing: bool,

    spent: [Cycles; Fee::COUNT],
    pub(crate) heap_debt: Debt,
    pub(crate) install_debt: Debt,
    rent_paid_until: Time,
    deferred: Vec<(Cause, Cycles)>,
    deferred_fees: Cycles,

    pub(crate) listing: Listing,
    /// Its last turn was long enough to be worth a thread.
    #[serde(skip)]
    pub(crate) is_heavy: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Code {
    #[serde(deserialize_with = "Parts::module")]
    pub module: Arc<Module>,
    pub state: WasmState,
    pub installed_at: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Status {
    Running,
    Stopping(Vec<StopRequest>),
    Stopped,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StopRequest {
    pub origin: Origin,
    pub cycles: Cycles,
    pub timeout: Time,
}

/// The hook runs once each time that memory becomes low.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LowMemory {
    NotLow,
    Due,
    Handled,
}

/// A canister's memory, in bytes.
#[derive(Default)]
pub(crate) struct MemoryUse {
    pub heap: u64,
    pub stable: u64,
    pub globals: u64,
    pub module: u64,
    pub metadata: u64,
    pub history: u64,
    pub chunks: u64,
    pub snapshots: u64,
    pub log: u64,
}

impl Canister {
    pub(crate) fn new(id: Principal, account: Account, settings: Settings, now: Time) -> Self {
        Self {
            id,
            account,
            settings: Arc::new(settings),
            version: 0,
            certified_data: Blob::default(),
            log: Arc::default(),
            created_at: now,
            status: Status::Running,
            code: None,
            timer: None,
            low_memory: LowMemory::NotLow,
            history: Arc::default(),
            chunks: Chunks::default(),
            snapshots: Arc::default(),
            next_snapshot: 0,
            inputs: Inputs::default(),
            calls: Calls::default(),
            tasks: Tasks::default(),
            long_execution: None,
            installing: false,
            spent: Default::default(),
            heap_debt: Debt::default(),
            install_debt: Debt::default(),
            rent_paid_until: now,
            deferred: Vec::new(),
            deferred_fees: Cycles::ZERO,
            listing: Listing::default(),
            is_heavy: false,
        }
    }

    pub fn module(&self) -> Option<&Arc<Module>> {
        self.code.as_ref().map(|code| &code.module)
    }

    pub fn wasm_state(&self) -> Option<&WasmState> {
        self.code.as_ref().map(|code| &code.state)
    }

    /// All the fees that it has paid, less refunds.
    pub fn cycles_spent(&self) -> Cycles {
        self.spent.into_iter().sum()
    }

    pub fn installed_at(&self) -> Option<Time> {
        self.code.as_ref().map(|code| code.installed_at)
    }

    pub(crate) fn exports(&self, hook: Hook) -> bool {
        self.module().is_some_and(|module| module.hook(hook).is_some())
    }

    pub(crate) fn is_wasm64(&self) -> bool {
        self.module().is_some_and(|module| module.wasm64)
    }

    /// In the middle of something that spans rounds.
    pub(crate) fn is_busy(&self) -> bool {
        self.installing || self.long_execution.is_some()
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.status, Status::Running)
    }

    /// Refuses a call as it arrives.
    pub(crate) fn check_running(&self) -> Result<(), Reject> {
        let (code, status) = match self.status {
            Status::Running => return Ok(()),
            Status::Stopping(_) => (ErrorCode::CanisterStopping, "stopping"),
            Status::Stopped => (ErrorCode::CanisterStopped, "stopped"),
        };
        Err(code.reject(format!("Canister {} is {status}", self.id)))
    }

    /// Refuses a call that was let in, as it is about to run.
    pub(crate) fn check_still_running(&self) -> Result<(), Reject> {
        let reword =
            |early: Reject| early.error.reject(format!("Canister {} is not running", self.id));
        self.check_running().map_err(reword)
    }

    pub(crate) fn view(&self) -> CanisterView {
        CanisterView {
            id: self.id,
            account: self.account,
            settings: self.settings.clone(),
            version: self.version,
            status: match self.status {
                Status::Running => 1,
                Status::Stopping(_) => 2,
                Status::Stopped => 3,
            },
            timer: self.timer,
            open_calls: self.calls.awaited().clone(),
        }
    }

    pub(crate) fn memory_use(&self) -> MemoryUse {
        let of_code = self.code.as_ref().map(|Code { module, state, .. }| MemoryUse {
            heap: state.heap.bytes,
            stable: state.stable.bytes,
            // The replica's instruction counter is one more.
            globals: (state.globals.len() as u64 + 1) * GLOBAL_BYTES,
            module: module.bytes.len() as u64,
            metadata: module.metadata_bytes(),
            ..MemoryUse::default()
        });
        MemoryUse {
            history: self.history.bytes(),
            chunks: self.chunks.len() as u64 * CHUNK_BYTES,
            snapshots: self.snapshots.values().map(Snapshot::bytes).sum(),
            log: match self.settings.log_capacity {
                0 => 0,
                capacity => LOG_OVERHEAD + capacity,
            },
            ..of_code.unwrap_or_default()
        }
    }

    pub(crate) fn memory_is_low(&self) -> bool {
        let Settings { heap_limit, heap_threshold, .. } = *self.settings;
        let limit = if heap_limit == 0 { MAX_WASM32_HEAP } else { heap_limit };
        let heap = self.code.as_ref().map_or(0, |code| code.state.heap.bytes);
        limit < heap.saturating_add(heap_threshold)
    }

    /// Brings up to date what follows from the rest of the state.
    pub(crate) fn refresh(&mut self) {
        let MemoryUse { heap, stable, globals, module, metadata, history, chunks, snapshots, log } =
            self.memory_use();
        self.account.memory_bytes =
            heap + stable + globals + module + metadata + history + chunks + snapshots + log;
        self.account.message_bytes =
            self.calls.guaranteed_bytes() + self.inputs.best_effort_bytes();
        self.low_memory = match (self.memory_is_low(), self.low_memory) {
            (false, _) => LowMemory::NotLow,
            (true, LowMemory::NotLow) => LowMemory::Due,
            (true, status) => status,
        };
    }

    /// Keeps the state that an execution ended in.
    pub(crate) fn keep(
        &mut self,
        state: WasmState,
        certified_data: Option<Blob>,
        timer: Option<Time>,
    ) {
        self.code.as_mut().expect("it has just run").state = state;
        if let Some(data) = certified_data {
            self.certified_data = data;
        }
        self.timer = timer;
    }

    pub(crate) fn append_log(&mut self, written: Log) {
        if written.was_written() {
            Arc::make_mut(&mut self.log).append(written, self.settings.log_capacity);
        }
    }

    pub(crate) fn clear_log(&mut self) {
        Arc::make_mut(&mut self.log).shrink_to(0);
    }

    pub(crate) fn answer(
        &mut self,
        origin: &Origin,
        answer: Answer,
        refund: Cycles,
        scope: &mut Scope,
    ) {
        self.calls.discharge(origin);
        scope.answer(origin, answer, refund);
    }

    /// Queues a response, unless its call has had one.
    pub(crate) fn receive(&mut self, response: Response, source: Source, scope: &mut Scope) {
        let Response { cause, refund, .. } = response;
        if self.calls.claim_slot(&response).is_none() {
            return scope.lose(cause, refund);
        }
        scope.tell(|| Event::Answered { cause, answer: response.answer.clone(), refund });
        self.inputs.push(Input::Response(response), source);
    }

    /// Ends a bounded wait without the callee's answer.
    pub(crate) fn time_out(&mut self, cause: Cause, scope: &mut Scope) {
        let Some(callback) = self.calls.callback(cause) else { return };
        let response = Response::overdue(cause, callback.callee, callback.deadline);
        self.receive(response, Source::Local, scope);
    }

    /// Removes the code and all that it stored, and rejects the calls that it was serving.
    pub(crate) fn uninstall(&mut self, scope: &mut Scope) {
        (self.code, self.timer) = (None, None);
        (self.certified_data, self.chunks) = Default::default();
        self.clear_log();
        self.version += 1;
        let mut contexts = std::mem::take(&mut self.calls.contexts);
        for context in contexts.values_mut() {
            context.orphaned = true;
            if !std::mem::replace(&mut context.answered, true) {
                let reject = Reject::explicit("Canister has been uninstalled.".into());
                self.answer(
                    &context.origin,
                    Err(reject),
                    std::mem::take(&mut context.cycles),
                    scope,
                );
            }
        }
        self.calls.contexts = contexts;
    }

    /// Cycles that came with messages and are in no balance yet.
    pub(crate) fn cycles_in_flight(&self) -> Cycles {
        let queued = self.inputs.iter().map(Input::cycles);
        let served = self.calls.contexts.values().map(|context| context.cycles);
        let running = self.long_execution.iter().map(|long| long.cycles());
        let stopping = match &self.status {
            Status::Stopping(requests) => requests.iter().map(|request| request.cycles).sum(),
            _ => Cycles::ZERO,
        };
        queued.chain(served).chain(running).sum::<Cycles>() + stopping
    }
}

pub(crate) fn not_found(canister: Principal) -> Reject {
    ErrorCode::CanisterNotFound.reject(format!("Canister {canister} not found"))
}
