//! A warm instance: a cache of one version of a heap, which can be brought to any other.

use std::sync::Arc;

use cannery_pages::{PAGE_SIZE, PageMap};
use cannery_protocol::WASM_PAGE;
use wasmtime::{Func, Ref, ResourceLimiter, Store, TypedFunc, Val, WasmBacktrace};

use crate::engine::Code;
use crate::error::Trap;
use crate::host::{Host, Memories, Result};
use crate::mapping::{self, Mapping};
use crate::probe::{Readings, Watch};
use crate::procedure::Running;
use crate::{
    Changes, Closure, Entry, Error, Global, Invocation, Memory, Module, Outcome, Reads, WasmState,
    instrument, marks, sliced,
};

const MAX_TABLE_ELEMENTS: usize = 1_000_000;
const BAD_SIGNATURE: &str = "function invocation does not match its signature";

/// The store's data: a host while a message runs, or else a procedure while it does.
#[derive(Default)]
pub struct Slot {
    host: Option<Box<Host>>,
    pub procedure: Option<Running>,
}

impl Slot {
    pub fn host(&mut self) -> &mut Host {
        self.host.as_mut().expect("Wasm runs only within a message")
    }
}

pub struct Instance {
    /// `None` when the heap is good but wasmtime's instance is not.
    pub wasm: Option<Box<Instantiated>>,
    pub memories: Memories,
    /// What the heap holds.
    pub mirror: PageMap,
}

pub struct Instantiated {
    pub store: Store<Slot>,
    pub instance: wasmtime::Instance,
    heap: wasmtime::Memory,
    /// By Wasm index; the mutable ones.
    globals: Vec<Option<wasmtime::Global>>,
    entries: Vec<Option<TypedFunc<(), ()>>>,
    /// The entry that was last run as a procedure.
    pub procedure: Option<(usize, TypedFunc<u64, u64>)>,
}

impl Instance {
    pub fn new() -> Result<Self> {
        let map = |bytes| Mapping::new(bytes as usize).map_err(engine_error);
        let memories = Memories { heap: map(0)?, marks: map(marks::wasm_pages(0) * WASM_PAGE)? };
        Ok(Self { wasm: None, memories, mirror: PageMap::default() })
    }

    pub fn heap_bytes(&self) -> u64 {
        self.memories.heap.len() as u64
    }

    pub fn shrink_to(&mut self, bytes: u64) -> Result<()> {
        if bytes < self.heap_bytes() {
            self.wasm = None;
            // SAFETY: the instance that knew the old length has just been dropped, and no slice of
            // the heap outlives a run.
            unsafe { self.memories.heap.truncate(bytes as usize) }.map_err(engine_error)?;
        }
        Ok(())
    }

    /// Makes this indistinguishable from a fresh instance in `state`.
    pub fn load(&mut self, module: &Module, code: &Code, state: &WasmState) -> Result<()> {
        self.shrink_to(state.heap.bytes)?;
        let wasm = match &mut self.wasm {
            Some(wasm) => wasm,
            empty => empty.insert(Instantiated::new(code, &self.memories)?),
        };
        let missing = state.heap.bytes / WASM_PAGE - wasm.heap.size(&wasm.store);
        if missing > 0 {
            wasm.heap.grow(&mut wasm.store, missing).map_err(engine_error)?;
        }
        let heap = &self.memories.heap;
        // SAFETY: no message is running, and nothing holds a slice of the heap between messages.
        state.heap.pages.for_each_change_from(&self.mirror, |extent| unsafe { heap.place(extent) });
        self.mirror.clone_from(&state.heap.pages);
        wasm.set_globals(module, &state.globals)
    }

    /// Runs a message on the state that was loaded. The instance comes back if it can serve again.
    pub async fn run(
        self,
        module: &Module,
        state: &WasmState,
        entry: Entry,
        invocation: Box<Invocation>,
        watch: &mut Watch,
    ) -> (Outcome, Option<Self>) {
        let Self { wasm, memories, mut mirror } = self;
        let mut wasm = wasm.expect("a state was loaded");
        let host =
            Host::new(invocation, memories, module, state.stable.clone(), std::mem::take(watch));
        wasm.store.data_mut().host = Some(host);
        let ran = wasm.enter(entry, module.wasm64).await;
        let mut host = wasm.store.data_mut().host.take().expect("the host was put there above");

        let mut result = ran.map_err(|error| explain(error, module, &host.invocation));
        if host.watch.profiler.is_some() {
            host.probe();
        }
        host.take_over_counter();
        let was_within_limit = host.meter.check_limit().is_ok();
        let mut pages = host.settle_pages();
        if was_within_limit {
            // Mainnet would have met these charges, and so the limit, on the way.
            result = result.and(host.meter.check_limit());
        }
        host.end_spent_slices().await;

        let keeps_memory = host.invocation.context.keeps_memory();
        let changed_pages = reconcile(&mut host, &mut mirror, keeps_memory && result.is_ok());
        if keeps_memory {
            pages.heap_pages_changed[usize::from(module.wasm64)] = changed_pages;
            host.charge_pages(pages);
        }
        let page_charges = || pages.instructions(host.invocation.subnet.profile);
        let readings = Readings {
            pages,
            pauses: host.pauses,
            failure: result.as_ref().err().map(Error::to_string),
            profile: host
                .watch
                .profiler
                .take()
                .map(|it| it.finish(page_charges(), host.meter.total())),
        };
        // The stack can overflow between a bulk write and the call that marks it.
        let heap_is_known = !matches!(result, Err(Error::Trapped(Trap::StackOverflow, _)));
        let result = match result {
            Ok(()) if keeps_memory => Ok(Changes {
                changed_bytes: (changed_pages + host.stable_footprint.counts.pages_written)
                    * PAGE_SIZE as u64,
                state: WasmState {
                    heap: Memory {
                        pages: mirror.clone(),
                        bytes: host.heap.memories.heap.len() as u64,
                    },
                    stable: host.stable,
                    globals: wasm.globals(module, &state.globals),
                },
                ..host.changes
            }),
            Ok(()) => Ok(Changes { state: state.clone(), ..host.changes }),
            Err(error) => {
                host.reads |= Reads::CALLER;
                Err(report(error, &mut host.log, &host.invocation))
            }
        };

        let mut memories = host.heap.memories;
        let wasm = (!memories.marks().take_segment_dropped()).then_some(wasm);
        *watch = Watch { runs: memories.marks().take_runs(), ..host.watch };
        let outcome = Outcome {
            instructions: host.meter.total(),
            log: host.log,
            prints: host.prints,
            reads: (!matches!(result, Err(Error::Engine(_)))).then_some(host.reads),
            result,
            readings,
        };
        (outcome, heap_is_known.then_some(Self { wasm, memories, mirror }))
    }
}

/// Makes heap and mirror agree again, on what was written or else on what was there before.
/// Returns the number of pages in which they differed.
fn reconcile(host: &mut Host, mirror: &mut PageMap, commit: bool) -> u64 {
    let (pages, _) = host.heap.memories.heap().as_chunks_mut::<PAGE_SIZE>();
    let mut changed = 0;
    for index in host.heap.footprint.written_pages() {
        let page = &mut pages[index as usize];
        if page != mirror.page(index) {
            changed += 1;
            match commit {
                true => mirror.set_page(index, page),
                false => *page = *mirror.page(index),
            }
        }
    }
    changed
}

/// wasmtime's error as the replica would put it.
fn explain(error: wasmtime::Error, module: &Module, invocation: &Invocation) -> Error {
    use wasmtime::Trap::*;
    let mut explained = match (error.downcast_ref::<Error>(), error.downcast_ref()) {
        (Some(ours), _) => ours.clone(),
        (_, Some(BadSignature)) => Error::toolchain(BAD_SIGNATURE),
        (_, Some(StackOverflow)) => Trap::StackOverflow.into(),
        (_, Some(MemoryOutOfBounds)) => Trap::HeapOutOfBounds.into(),
        (_, Some(TableOutOfBounds)) => Trap::TableOutOfBounds.into(),
        (_, Some(IntegerDivisionByZero)) => Trap::DivisionByZero.into(),
        (_, Some(UnreachableCodeReached)) => Trap::Unreachable.into(),
        (_, Some(_)) => Trap::Other.into(),
        (None, None) => engine_error(&error),
    };
    if invocation.subnet.backtraces
        && let Some(backtrace) = explained.backtrace_mut()
        && let Some(captured) = error.downcast_ref::<WasmBacktrace>()
    {
        *backtrace = module.backtrace(captured.frames());
    }
    explained
}

/// Logs a trap, and keeps its backtrace from a caller who could not read that log.
fn report(mut error: Error, log: &mut cannery_protocol::Log, invocation: &Invocation) -> Error {
    let settings = &invocation.canister.settings;
    if let Some(record) = error.log_record() {
        log.write(invocation.time, record.as_bytes(), settings.log_capacity);
    }
    if !settings.may_see(&settings.log_visibility, invocation.message.caller)
        && let Some(backtrace) = error.backtrace_mut()
    {
        backtrace.0.clear();
    }
    error
}

fn engine_error(error: impl std::fmt::Display) -> Error {
    Error::Engine(format!("Failed to instantiate module: {error:#}"))
}

impl Instantiated {
    fn new(code: &Code, memories: &Memories) -> Result<Box<Self>> {
        let mut store = Store::new(code.linked.module().engine(), Slot::default());
        store.limiter(|slot| slot);
        let instance = mapping::lend([&memories.heap, &memories.marks], || {
            sliced::now(code.linked.instantiate_async(&mut store))
        })
        .map_err(engine_error)?;
        let heap = instance.get_memory(&mut store, instrument::HEAP).expect("it is exported");
        let globals = (0..code.globals)
            .map(|index| instance.get_global(&mut store, &instrument::global_name(index)))
            .collect();
        Ok(Box::new(Self { store, instance, heap, globals, entries: Vec::new(), procedure: None }))
    }

    pub async fn enter(&mut self, entry: Entry, wasm64: bool) -> wasmtime::Result<()> {
        match entry {
            Entry::Export(entry) => {
                if self.entries.len() <= entry {
                    self.entries.resize_with(entry + 1, || None);
                }
                let function = match &mut self.entries[entry] {
                    Some(function) => function,
                    empty => empty.insert(
                        self.instance
                            .get_typed_func(&mut self.store, &instrument::entry_name(entry))?,
                    ),
                };
                function.call_async(&mut self.store, ()).await
            }
            Entry::Callback(Closure { function, env }) if wasm64 => {
                self.call_back(function, env).await
            }
            Entry::Callback(Closure { function, env }) => {
                let env = u32::try_from(env).map_err(|_| {
                    Error::toolchain(format!("error converting additional value {env} to u32"))
                })?;
                self.call_back(function, env).await
            }
        }
    }

    async fn call_back(
        &mut self,
        index: u32,
        env: impl wasmtime::WasmTy + Sync,
    ) -> wasmtime::Result<()> {
        let function = self.table_entry(index)?;
        let function: TypedFunc<_, ()> =
            function.typed(&self.store).map_err(|_| Error::toolchain(BAD_SIGNATURE))?;
        function.call_async(&mut self.store, env).await
    }

    fn table_entry(&mut self, index: u32) -> Result<Func> {
        let table = self.instance.get_table(&mut self.store, instrument::TABLE);
        let table = table.ok_or_else(|| Error::toolchain("table not found"))?;
        match table.get(&mut self.store, index.into()) {
            Some(Ref::Func(Some(function))) => Ok(function),
            Some(_) => Err(Error::toolchain("unexpected null function reference")),
            None => Err(Error::FunctionNotFound(index)),
        }
    }

    fn set_globals(&mut self, module: &Module, values: &[Global]) -> Result<()> {
        for (&index, &value) in module.global_indices.iter().zip(values) {
            let Some(global) = self.globals[index as usize] else { continue };
            let value = match value {
                Global::I32(value) => Val::I32(value),
                Global::I64(value) => Val::I64(value),
                Global::F32(bits) => Val::F32(bits),
                Global::F64(bits) => Val::F64(bits),
                Global::V128(bits) => Val::V128(bits.into()),
            };
            global.set(&mut self.store, value).map_err(engine_error)?;
        }
        Ok(())
    }

    fn globals(&mut self, module: &Module, before: &[Global]) -> Arc<[Global]> {
        let read = |(&index, &before): (&u32, &Global)| match self.globals[index as usize]
            .map(|global| global.get(&mut self.store))
        {
            Some(Val::I32(value)) => Global::I32(value),
            Some(Val::I64(value)) => Global::I64(value),
            Some(Val::F32(bits)) => Global::F32(bits),
            Some(Val::F64(bits)) => Global::F64(bits),
            Some(Val::V128(bits)) => Global::V128(bits.into()),
            _ => before,
        };
        module.global_indices.iter().zip(before).map(read).collect()
    }
}

impl ResourceLimiter for Slot {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        // With nothing running, it is `load` that is restoring a size.
        if let Some(host) = &mut self.host {
            host.grow_heap(current as u64, desired as u64)?;
        } else if let Some(Running { guest, .. }) = &mut self.procedure {
            guest.allocate((desired - current) as u64)?;
        }
        Ok(true)
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn tables(&self) -> usize {
        1
    }
}
