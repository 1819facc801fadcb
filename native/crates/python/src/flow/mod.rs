//! Jobs. Handles cross as their bytes, and Python's lock is released while a job runs.

mod backend;
mod value;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cannery_engine::CodeCache;
use cannery_flow::{
    self as core, Failure, Fault, Interpreter, Limits, Options, Store, canister_tree,
};
use cannery_network::Error;
use parking_lot::Mutex;
use pyo3::prelude::*;

use self::backend::Backend;
pub use self::value::Value;
use crate::errors::{CanneryError, UsageError, guard, principal};
use crate::network::Network;

pyo3::import_exception!(cannery_emulator.errors, JobError);

/// By cache folder, as the engines are.
static INTERPRETERS: Mutex<BTreeMap<PathBuf, Arc<Interpreter>>> = Mutex::new(BTreeMap::new());

fn interpreter(cache: &Path) -> Arc<Interpreter> {
    let new = || Interpreter::new(Some(CodeCache::new(cache.into()))).into();
    INTERPRETERS.lock().entry(cache.into()).or_insert_with(new).clone()
}

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Runtime(core::Runtime);

#[pyclass(frozen, get_all, module = "cannery_emulator._native")]
pub struct Report {
    invocations: u64,
    input_bytes: u64,
    instructions: u64,
    waiting: u64,
    ran: u64,
    fetched: u64,
    fetched_bytes: u64,
    computing: f64,
    elapsed: f64,
}

impl From<&core::Report> for Report {
    fn from(it: &core::Report) -> Self {
        Self {
            invocations: it.invocations,
            input_bytes: it.input_bytes,
            instructions: it.instructions,
            waiting: it.waiting,
            ran: it.ran,
            fetched: it.fetched,
            fetched_bytes: it.fetched_bytes,
            computing: it.computing.as_secs_f64(),
            elapsed: it.elapsed.as_secs_f64(),
        }
    }
}

#[pymethods]
impl Runtime {
    #[new]
    fn new(
        py: Python,
        store: Option<PathBuf>,
        cache: PathBuf,
        options: (NonZeroUsize, usize, u32),
        ceiling: Option<(u64, u64)>,
    ) -> PyResult<Self> {
        let (workers, fetchers, depth) = options;
        let ceiling = ceiling.map(|(instructions, memory)| Limits { instructions, memory });
        let open = |folder: PathBuf| {
            Store::open(&folder).map_err(|error| {
                let folder = folder.display();
                CanneryError::new_err(format!("The job store {folder} cannot be opened: {error}."))
            })
        };
        let store = py.detach(|| store.map_or_else(|| Ok(Store::in_memory()), open))?;
        Ok(Self(core::Runtime::new(
            store,
            interpreter(&cache),
            Options { workers, fetchers, depth, ceiling },
        )))
    }

    fn eval(
        &self,
        py: Python,
        value: &Bound<PyAny>,
        backend: &Bound<PyAny>,
        is_remote: bool,
        watch: Option<Py<PyAny>>,
    ) -> PyResult<(Value, Report)> {
        let (value, backend) = (value::coerce(value)?, Backend::new(backend, is_remote));
        let mut watch = |report: &core::Report| {
            let look = |py: Python| {
                py.check_signals()?;
                watch.iter().try_for_each(|it| it.call1(py, (Report::from(report),)).map(drop))
            };
            Python::attach(look).map_err(|error| backend.interrupt(error)).is_ok()
        };
        py.detach(|| {
            guard(|| match self.0.eval(&value, &backend, &mut watch) {
                Ok((value, report)) => Ok((Value(value), Report::from(&report))),
                Err(Failure::Failed { reason, chain }) => Err(JobError::new_err((reason, chain))),
                Err(Failure::Interrupted) => Err(backend.interruption()),
            })
        })
    }

    fn put(&self, py: Python, value: &Bound<PyAny>) -> PyResult<Value> {
        let value = value::coerce(value)?;
        py.detach(|| self.0.put(&value));
        Ok(Value(value.handle.reference().into()))
    }

    fn tree_of(&self, py: Python, network: &Network, canister: Option<&[u8]>) -> PyResult<Value> {
        let wanted = canister.map(principal).transpose()?;
        let mut canisters = network.with(py, |network, _| {
            let states = network.states().flat_map(|state| {
                let ids = state.users_canisters().filter(|id| wanted.is_none_or(|it| it == *id));
                ids.filter_map(|id| Some(state.canister(id)?.into_owned()))
            });
            Ok::<Vec<_>, Error>(states.collect())
        })?;
        canisters.sort_by_key(|canister| canister.id);
        let tree = |canister| canister_tree(canister, &self.0).map_err(CanneryError::new_err);
        let mut trees: Vec<_> = py.detach(|| guard(|| canisters.iter().map(tree).collect()))?;
        let Some(id) = wanted else { return Ok(Value(core::Value::tree(trees))) };
        let absent = || UsageError::new_err(format!("The checkpoint has no canister {id}."));
        trees.pop().map(Value).ok_or_else(absent)
    }

    fn usage(&self, py: Python) -> PyResult<(u64, u64, u64)> {
        let usage = py.detach(|| self.0.store.usage())?;
        Ok((usage.results, usage.objects, usage.bytes))
    }

    fn collect(&self, py: Python, keep_bytes: u64) -> PyResult<()> {
        Ok(py.detach(|| self.0.store.collect(keep_bytes))?)
    }
}

#[pyfunction]
pub fn invoke(py: Python, application: &Value, cache: PathBuf) -> PyResult<(Value, u64)> {
    let mut signal = None;
    let mut keep_going = || {
        signal = Python::attach(|py| py.check_signals()).err();
        signal.is_none()
    };
    match py.detach(|| guard(|| Ok(interpreter(&cache).invoke(&application.0, &mut keep_going))))? {
        Ok(it) => Ok((Value(core::Value::with_objects(it.output, it.made)), it.instructions)),
        Err(Fault::Failed(reason)) => Err(CanneryError::new_err(reason)),
        Err(Fault::Missing(objects)) => {
            Err(CanneryError::new_err(format!("{} was not sent.", objects[0])))
        }
        Err(Fault::Interrupted) => Err(signal.expect("only a signal interrupts it")),
    }
}
