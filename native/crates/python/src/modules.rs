//! Wasm modules, and the engine that this process shares.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cannery_engine::{CodeCache, Covered, Cue, Engine, Frames};
use cannery_protocol::Reject;
use parking_lot::Mutex;
use pyo3::prelude::*;
use serde_json::json;

use crate::errors::{UsageError, from_json, guard};

/// By cache folder. Every network gains from what another has compiled.
static ENGINES: Mutex<BTreeMap<PathBuf, Engine>> = Mutex::new(BTreeMap::new());

pub fn engine(cache: &Path) -> Engine {
    let new = || Engine::new(Some(CodeCache::new(cache.into())));
    ENGINES.lock().entry(cache.into()).or_insert_with(new).clone()
}

thread_local! {
    /// A stand-in or a mock is running, within a network that this thread has locked.
    pub static PERFORMING: Cell<bool> = const { Cell::new(false) };
    /// What a mock raised, for whoever has that lock to raise in turn.
    pub static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

fn perform<T>(work: impl FnOnce(Python) -> PyResult<T>) -> PyResult<T> {
    PERFORMING.set(true);
    let result = Python::attach(work);
    PERFORMING.set(false);
    result
}

pub fn call_back<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Option<T> {
    perform(work).map_err(|error| RAISED.set(RAISED.take().or(Some(error)))).ok()
}

#[derive(FromPyObject)]
enum Line {
    Reply(Vec<u8>, Vec<u8>),
    Reject(Vec<u8>, String),
    Trap(String),
}

#[pyfunction]
pub fn engage_understudy(cache: PathBuf, perform: Py<PyAny>) {
    let understudy = move |Cue { role, state, caller, method, arg }: Cue| {
        let cue = (role, state, caller.as_slice(), method, arg);
        let line = self::perform(|py| perform.call1(py, cue)?.extract::<Option<Line>>(py));
        Some(match line.unwrap_or_else(|error: PyErr| Some(Line::Trap(error.to_string())))? {
            Line::Reply(state, reply) => Ok((state, Ok(reply.into()))),
            Line::Reject(state, text) => Ok((state, Err(Reject::explicit(text)))),
            Line::Trap(text) => Err(text),
        })
    };
    engine(&cache).engage(Box::new(understudy));
}

#[pyfunction]
pub fn evict_instances() {
    ENGINES.lock().values().for_each(Engine::evict_instances);
}

#[pyfunction]
pub fn set_coverage(cache: PathBuf, is_on: bool) {
    engine(&cache).set_coverage(is_on);
}

#[pyfunction]
pub fn take_coverage(py: Python, cache: PathBuf) -> PyResult<String> {
    let Covered { lines, notes } = py.detach(|| guard(|| Ok(engine(&cache).take_coverage())))?;
    let notes =
        notes.iter().map(|((module, note), times)| (hex::encode(module), hex::encode(note), times));
    Ok(json!({ "lines": lines, "notes": notes.collect::<Vec<_>>() }).to_string())
}

/// From `"wasm"` or `"python"`.
pub fn frames(name: Option<&str>) -> PyResult<Option<Frames>> {
    from_json(&json!(name).to_string())
}

#[pyfunction]
pub fn check_module(py: Python, module: &[u8], cache: PathBuf) -> PyResult<Option<String>> {
    py.detach(|| guard(|| Ok(engine(&cache).check(module).err().map(|it| it.to_string()))))
}

#[pyfunction]
pub fn compile_module(py: Python, module: &[u8], cache: PathBuf) -> PyResult<bool> {
    py.detach(|| guard(|| Ok(engine(&cache).load(module.into()).is_ok())))
}

#[pyfunction]
pub fn read_metadata(module: &[u8]) -> PyResult<BTreeMap<String, Vec<u8>>> {
    let sections = cannery_engine::read_metadata(module);
    let sections = sections.map_err(|error| UsageError::new_err(error.to_string()))?;
    Ok(sections.into_iter().map(|(name, section)| (name, section.content.to_vec())).collect())
}

#[pyfunction]
pub fn assemble_wat(text: &str, path: PathBuf) -> PyResult<Vec<u8>> {
    let parsed = wat::Parser::new().parse_str(Some(&path), text);
    parsed.map_err(|error| UsageError::new_err(error.to_string()))
}
