//! What outlives a job: the store, compiled procedures, and the way to other processes.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use cannery_engine::{CodeCache, Procedure, Procedures, finish};
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use crate::abi::{self, Repository};
use crate::definition::application;
use crate::store::Memo;
use crate::{Failure, Fault, Handle, Limits, Objects, Report, Source, Store, Value, job};

const WARM_PROCEDURES: NonZeroUsize = NonZeroUsize::new(64).unwrap();

pub struct Runtime {
    pub store: Store,
    pub(crate) interpreter: Arc<Interpreter>,
    pub(crate) options: Options,
}

#[derive(Clone, Copy)]
pub struct Options {
    /// How many procedures may run at once.
    pub workers: NonZeroUsize,
    /// For how many more the inputs may be on their way. With none, a worker fetches its own.
    pub fetchers: usize,
    /// The longest chain of thunks, each waiting for the next.
    pub depth: u32,
    /// The most that any thunk may ask for. A procedure can give those that it makes any limits.
    pub ceiling: Option<Limits>,
}

/// Runs what this crate does not: host procedures, or on a cluster, all of them.
pub trait Backend: Source {
    fn is_remote(&self) -> bool;

    /// Whether a remote one has this blob already, so that it need not be fetched.
    fn holds(&self, blob: Handle) -> bool;

    /// `input` carries its minimum repository, but for what is `held`.
    fn run(&self, input: Value, held: &[Handle]) -> Result<Outcome, Fault>;

    /// Makes the runs that are under way end soon.
    fn cancel(&self);
}

pub struct Outcome {
    pub output: Handle,
    /// The new objects that it leads to.
    pub made: Objects,
    /// More of them, which stay with the back end until they are fetched.
    pub left: Vec<Handle>,
    pub instructions: u64,
}

impl Runtime {
    pub fn new(store: Store, interpreter: Arc<Interpreter>, options: Options) -> Self {
        Self { store, interpreter, options }
    }

    /// What is not an encode is evaluated as a strict one. `watch` is called about ten times a
    /// second, and interrupts the job by returning `false`.
    pub fn eval(
        &self,
        value: &Value,
        backend: &dyn Backend,
        watch: &mut dyn FnMut(&Report) -> bool,
    ) -> Result<(Value, Report), Failure> {
        let evaluated = job::run(self, value, backend, watch);
        self.store.save();
        evaluated
    }

    /// Stores all that a value carries, so that its handle is enough from now on.
    pub fn put(&self, value: &Value) {
        self.store.put(value.objects());
        self.store.save();
    }

    /// The handle that goes with a key that is no invocation's, such as a chunk's place on disk.
    pub(crate) fn recall(&self, key: Handle) -> Option<Handle> {
        self.store.recall(key).map(|memo| memo.output)
    }

    pub(crate) fn remember(&self, key: Handle, output: Handle) {
        let memo = Memo { output, made: Vec::new(), instructions: 0, input_bytes: 0 };
        self.store.remember(key, memo);
    }
}

type Compiled = Result<Arc<Procedure>, String>;

/// Runs Wasm procedures, one invocation at a time. Runtimes can share one.
pub struct Interpreter {
    engine: Procedures,
    compiled: Mutex<LruCache<Handle, Arc<OnceLock<Compiled>>, FxBuildHasher>>,
}

impl Interpreter {
    pub fn new(cache: Option<CodeCache>) -> Self {
        Self {
            engine: Procedures::new(cache, (abi::MODULE, &abi::imports()), abi::EXPORT),
            compiled: Mutex::new(LruCache::with_hasher(WARM_PROCEDURES, FxBuildHasher)),
        }
    }

    /// Runs a prepared application that carries its minimum repository, as a remote worker does.
    pub fn invoke(
        &self,
        input: &Value,
        keep_going: &mut dyn FnMut() -> bool,
    ) -> Result<Outcome, Fault> {
        let objects = input.objects();
        let entries =
            objects.get(&input.handle).ok_or_else(|| Fault::missing(input.handle))?.entries();
        let (limits, procedure) = application(entries)?;
        let wasm = input.entry(1).expect("it is an application");
        let procedure =
            self.compile(procedure, wasm.content().ok_or_else(|| Fault::missing(procedure))?)?;
        let running = self.run(procedure, limits, input.handle, objects);
        finish(running, keep_going).unwrap_or(Err(Fault::Interrupted))
    }

    pub(crate) fn warm(&self, procedure: Handle) -> Option<Arc<Procedure>> {
        self.compiled.lock().get(&procedure)?.get()?.clone().ok()
    }

    /// Those who want one at the same time wait for the first.
    pub(crate) fn compile(&self, procedure: Handle, wasm: &[u8]) -> Compiled {
        let cell = self.compiled.lock().get_or_insert(procedure, Arc::default).clone();
        let invalid = |reason| format!("The procedure is not valid. {reason}");
        cell.get_or_init(|| self.engine.load(wasm.into()).map(Arc::new).map_err(invalid)).clone()
    }

    pub(crate) async fn run(
        &self,
        procedure: Arc<Procedure>,
        limits: Limits,
        input: Handle,
        objects: Objects,
    ) -> Result<Outcome, Fault> {
        let repository = Box::new(Repository::new(input, objects));
        let returned = self.engine.run(&procedure, abi::INPUT, limits, repository).await;
        let outcome = returned.and_then(|it| {
            let (output, made) = it.services.finish(it.value)?;
            Ok(Outcome { output, made, left: Vec::new(), instructions: it.instructions })
        });
        outcome.map_err(|halt| Fault::Failed(halt.to_string()))
    }
}
