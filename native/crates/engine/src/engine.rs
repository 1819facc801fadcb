//! Loads modules and runs messages, keeping compiled code and instances warm.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use cannery_protocol::{Blob, MIB, Principal};
use lru::LruCache;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmtime::{Config, InstancePre, WasmBacktraceDetails};

use crate::api::SystemApi;
use crate::host::Result;
use crate::instance::{Instance, Slot};
use crate::module::validate::{Valid, validate};
use crate::module::{Module, decompress};
use crate::probe::{Coverage, Covered, Frames, Probes, Profiler, Watch};
use crate::warm::Pool;
use crate::{
    CodeCache, Entry, Error, Invocation, Outcome, Understudy, WasmState, instrument, mapping,
    stand_in,
};

const WASM_STACK: usize = 5 * MIB as usize;
/// For the host functions that Wasm calls with its stack full.
const HOST_STACK: usize = MIB as usize;
const BACKTRACE_FRAMES: usize = 20;
const WARM_MODULES: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// A cheap handle. Networks and their forks can share one, since all that it holds is caches.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    profiling: Option<Frames>,
}

struct Shared {
    wasmtime: wasmtime::Engine,
    system_api: SystemApi,
    cache: Option<CodeCache>,
    modules: Mutex<LruCache<[u8; 32], Arc<Module>>>,
    code: Mutex<LruCache<blake3::Hash, Arc<Code>>>,
    pool: Mutex<Pool>,
    understudy: OnceLock<Understudy>,
    is_covering: AtomicBool,
    coverage: Mutex<Coverage>,
}

/// Compiled and linked code, which modules with the same fingerprint share.
pub(crate) struct Code {
    key: blake3::Hash,
    pub linked: InstancePre<Slot>,
    pub globals: u32,
}

impl Engine {
    pub fn new(cache: Option<CodeCache>) -> Self {
        Self::with_api(cache, SystemApi::new)
    }

    pub(crate) fn with_api(
        cache: Option<CodeCache>,
        api: impl FnOnce(&wasmtime::Engine) -> SystemApi,
    ) -> Self {
        let mut config = Config::new();
        config
            .cranelift_nan_canonicalization(true)
            .wasm_relaxed_simd(false)
            .wasm_branch_hinting(true)
            .max_wasm_stack(WASM_STACK)
            .async_stack_size(WASM_STACK + HOST_STACK)
            .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES))
            .wasm_backtrace_details(WasmBacktraceDetails::Disable)
            .generate_address_map(false)
            .with_host_memory(Arc::new(mapping::Lender))
            .memory_reservation(mapping::RESERVATION)
            .memory_guard_size(mapping::GUARD)
            .guard_before_linear_memory(false)
            .memory_may_move(false)
            .memory_init_cow(false);
        let wasmtime = wasmtime::Engine::new(&config).expect("the configuration is fixed");
        let shared = Shared {
            system_api: api(&wasmtime),
            wasmtime,
            cache,
            modules: Mutex::new(LruCache::new(WARM_MODULES)),
            code: Mutex::new(LruCache::new(WARM_MODULES)),
            pool: Mutex::new(Pool::new()),
            understudy: OnceLock::new(),
            is_covering: AtomicBool::new(false),
            coverage: Mutex::default(),
        };
        Self { shared: shared.into(), profiling: None }
    }

    /// Whether what runs through this handle has a profile in its readings.
    pub fn set_profiling(&mut self, frames: Option<Frames>) {
        self.profiling = frames;
    }

    /// This is for every handle, so that it takes in forks and searches. A profile comes first.
    pub fn set_coverage(&self, is_on: bool) {
        self.shared.is_covering.store(is_on, Relaxed);
    }

    /// Whether running a message tells more than its outcome, so that each run counts.
    pub fn is_probing(&self) -> bool {
        self.profiling.is_some() || self.shared.is_covering.load(Relaxed)
    }

    /// What has run since this was last called.
    pub fn take_coverage(&self) -> Covered {
        let coverage = std::mem::take(&mut *self.shared.coverage.lock());
        coverage.report()
    }

    /// The next message to each canister gets a fresh instance, as every message does on mainnet.
    pub fn evict_instances(&self) {
        *self.shared.pool.lock() = Pool::new();
    }

    /// Frees what is kept warm for a canister that is gone.
    pub fn evict_instances_of(&self, canister: Principal, module: &Module) {
        self.shared.pool.lock().remove((module.code.key, canister));
    }

    /// Only the first is taken on.
    pub fn engage(&self, understudy: Understudy) {
        self.shared.understudy.get_or_init(|| understudy);
    }

    /// Validates a module without compiling it.
    pub fn check(&self, bytes: &[u8]) -> Result<()> {
        if self.loaded(bytes).is_none() {
            validate(&decompress(bytes)?, &self.shared.system_api.signatures)?;
        }
        Ok(())
    }

    /// Validates and compiles a module, which may be gzipped.
    pub fn load(&self, bytes: Blob) -> Result<Arc<Module>> {
        self.compile(bytes).inspect(|module| self.cover(module, Watch::default()))
    }

    fn cover(&self, module: &Module, watch: Watch) {
        if self.shared.is_covering.load(Relaxed) {
            self.shared.coverage.lock().add(module, watch);
        }
    }

    /// Comparing with each is many times quicker than hashing.
    fn loaded(&self, bytes: &[u8]) -> Option<Arc<Module>> {
        let mut modules = self.shared.modules.lock();
        let hash = *modules.iter().find(|(_, module)| *module.bytes == *bytes)?.0;
        modules.get(&hash).cloned()
    }

    fn latest_on(&self, code: &Code) -> Option<Arc<Module>> {
        let modules = self.shared.modules.lock();
        modules.iter().map(|(_, it)| it).find(|it| it.code.key == code.key).cloned()
    }

    fn compile(&self, bytes: Blob) -> Result<Arc<Module>> {
        if let Some(module) = self.loaded(&bytes) {
            return Ok(module);
        }
        let hash = Sha256::digest(&bytes).into();
        let wasm = decompress(&bytes)?;
        let valid = validate(&wasm, &self.shared.system_api.signatures)?;
        let code = self.code(&valid, &bytes, None)?;
        let mut module = Module::new(bytes.clone(), hash, valid, code)?;
        // Most of what a Python canister begins with is the interpreter's, and the same in all.
        if let Some(sibling) = self.latest_on(&module.code) {
            module.initial.heap.pages.share_with(&sibling.initial.heap.pages);
        }
        let module = Arc::new(module);
        // Some faults, such as an element beyond its table, show only on instantiation.
        Instance::new()?.load(&module, &module.code, &WasmState::default())?;
        self.shared.modules.lock().put(hash, module.clone());
        Ok(module)
    }

    fn code(&self, module: &Valid, bytes: &[u8], probes: Option<Probes>) -> Result<Arc<Code>> {
        let Shared { wasmtime, system_api, cache, code, .. } = &*self.shared;
        let mut target = DefaultHasher::new();
        wasmtime.precompile_compatibility_hash().hash(&mut target);
        let fingerprint = instrument::fingerprint(module, probes);
        let key = blake3::keyed_hash(fingerprint.as_bytes(), &target.finish().to_le_bytes());
        if let Some(code) = code.lock().get(&key) {
            return Ok(code.clone());
        }

        let failed = |error: wasmtime::Error| Error::Engine(format!("{error:#}"));
        let machine_code = match cache.as_ref().and_then(|cache| cache.get(key, bytes)) {
            Some(machine_code) => machine_code,
            None => {
                let instrumented = instrument::instrument(module, probes)
                    .map_err(|error| Error::Instrumentation(error.to_string()))?;
                // The threads of rayon's global pool would be missing in a forked process.
                let threads = rayon::ThreadPoolBuilder::new().build();
                let threads = threads.map_err(|error| Error::Engine(error.to_string()))?;
                let machine_code = threads
                    .install(|| wasmtime.precompile_module(&instrumented))
                    .map_err(failed)?;
                cache.iter().for_each(|cache| cache.put(key, &machine_code));
                machine_code
            }
        };
        // SAFETY: these bytes came from `precompile_module`, just now or by way of the user's own
        // cache. Its checksum stops damage, not forgery: whoever can write there is trusted.
        let compiled = unsafe { wasmtime::Module::deserialize(wasmtime, machine_code) };
        let linker = system_api.linker(module.sections.is_wasm64());
        let linked = compiled.and_then(|module| linker.instantiate_pre(&module)).map_err(failed)?;
        let made = Arc::new(Code { key, linked, globals: module.sections.globals.len() as u32 });
        code.lock().put(key, made.clone());
        Ok(made)
    }

    fn probed_code<'a>(&self, module: &'a Module, watch: &Watch) -> Result<&'a Code> {
        let probes = match watch {
            Watch { profiler: Some(_), .. } => Probes::Calls,
            Watch { notes: Some(_), .. } if module.has_dwarf => Probes::Stretches,
            _ => return Ok(&module.code),
        };
        let compile = || {
            let wasm = decompress(&module.bytes)?;
            self.code(
                &validate(&wasm, &self.shared.system_api.signatures)?,
                &module.bytes,
                Some(probes),
            )
        };
        module.probed[probes as usize].get_or_init(compile).as_deref().map_err(Error::clone)
    }

    /// An instance in `state`: the one that `owner` last had, if it is still warm.
    pub(crate) fn instance(
        &self,
        module: &Module,
        code: &Code,
        state: &WasmState,
        owner: Principal,
    ) -> Result<Instance> {
        let warm = self.shared.pool.lock().take((code.key, owner));
        let mut instance = warm.map_or_else(Instance::new, Ok)?;
        instance.load(module, code, state).map(|()| instance)
    }

    pub(crate) fn retire(&self, instance: Instance, code: &Code, owner: Principal) {
        self.shared.pool.lock().put((code.key, owner), instance);
    }

    /// Runs one message. The future yields at the end of each slice; see [`crate::Progress`].
    pub async fn run(
        &self,
        module: &Module,
        state: &WasmState,
        entry: Entry,
        invocation: Box<Invocation>,
    ) -> Outcome {
        let stand_in = |understudy| stand_in::run(understudy, module, state, entry, &invocation);
        if let Some(outcome) = self.shared.understudy.get().and_then(stand_in) {
            return outcome;
        }
        let mut watch = Watch {
            profiler: self.profiling.map(|frames| Profiler::new(module.symbols(), frames).into()),
            notes: self.shared.is_covering.load(Relaxed).then(Vec::new),
            ..Watch::default()
        };
        let canister = invocation.canister.id;
        let loaded = self
            .probed_code(module, &watch)
            .and_then(|code| Ok((code, self.instance(module, code, state, canister)?)));
        match loaded {
            Ok((code, instance)) => {
                let (outcome, instance) =
                    instance.run(module, state, entry, invocation, &mut watch).await;
                if let Some(instance) = instance {
                    self.retire(instance, code, canister);
                }
                self.cover(module, watch);
                outcome
            }
            Err(error) => Outcome::failed(error),
        }
    }
}
