//! The body of a replica's process, and the sequencer in the supervisor's.

use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use cannery_engine::{CodeCache, Engine};
use cannery_network::{self as core, Fault};
use cannery_query::Queries;
use cannery_subnet::{Fetched, Move, Outcall};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::errors::{CanneryError, from_json, from_network, guard, principal};
use crate::network::duration;
use crate::outcalls::{self, Fields, Got};

#[pyfunction]
pub fn serve(
    py: Python,
    folder: PathBuf,
    cache: PathBuf,
    queries: &str,
    sockets: [RawFd; 3],
) -> PyResult<()> {
    let queries = Queries::new(from_json(queries)?);
    // SAFETY: the caller inherited these sockets for this call alone, and gives them up.
    let [gateway, compiler, sequencer] = sockets.map(|fd| unsafe { UnixStream::from_raw_fd(fd) });
    let compiler = Mutex::new(compiler);
    // Should the supervisor fail to fill the cache, the engine compiles for itself.
    let compile = move |module: &[u8]| drop(core::ask_supervisor(&mut compiler.lock(), module));
    let engine = Engine::new(Some(CodeCache::read_only(cache, compile)));
    py.detach(|| {
        guard(|| core::serve(&folder, engine, queries, gateway, sequencer).map_err(from_network))
    })
}

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Sequencer(Mutex<Option<core::Sequencer>>, Mutex<mpsc::Receiver<(usize, Arc<Outcall>)>>);

impl Sequencer {
    fn with<T>(&self, work: impl FnOnce(&core::Sequencer) -> PyResult<T>) -> PyResult<T> {
        let closed = || Err(CanneryError::new_err("The network is stopping."));
        guard(|| self.0.lock().as_ref().map_or_else(closed, work))
    }
}

#[pymethods]
impl Sequencer {
    #[new]
    fn new(subnets: usize, replicas: usize, timing: &str) -> PyResult<Self> {
        let (to_fetch, outcalls) = mpsc::channel();
        let sequencer = core::Sequencer::new(subnets, replicas, from_json(timing)?, to_fetch);
        Ok(Self(Mutex::new(Some(sequencer)), Mutex::new(outcalls)))
    }

    fn close(&self) {
        self.0.lock().take();
    }

    fn attach(&self, subnet: usize, replica: usize, socket: RawFd) -> PyResult<()> {
        // SAFETY: the caller gives the socket up.
        let socket = unsafe { UnixStream::from_raw_fd(socket) };
        self.with(|it| Ok(it.attach(subnet, replica, socket)?))
    }

    fn in_step(&self, subnet: usize, may_lag: bool) -> (u64, Vec<usize>) {
        self.0.lock().as_ref().map_or((0, Vec::new()), |it| it.in_step(subnet, may_lag))
    }

    fn describe(&self) -> PyResult<String> {
        self.with(|it| Ok(it.describe()))
    }

    fn inject(&self, subnet: usize, fault: &str) -> PyResult<()> {
        self.with(|it| it.inject(subnet, from_json(fault)?).map_err(from_network))
    }

    fn heal(&self, subnet: usize, fault: &str) -> PyResult<()> {
        self.with(|it| from_json(fault).map(|fault: Option<Fault>| it.heal(subnet, fault.as_ref())))
    }

    fn next_outcall(&self, py: Python) -> Option<(usize, Fields)> {
        let (subnet, outcall) = py.detach(|| self.1.lock().recv()).ok()?;
        Some((subnet, outcalls::fields(&outcall)))
    }

    fn deliver(&self, subnet: usize, number: u64, nodes: u32, got: Vec<Got>) -> PyResult<()> {
        let fetched = Fetched::new(number, nodes, &outcalls::fetches(got)?);
        self.0.lock().iter().for_each(|it| it.deliver(subnet, fetched.clone()));
        Ok(())
    }

    fn spoil(&self, subnet: usize, replica: usize) {
        self.0.lock().iter().for_each(|it| it.spoil(subnet, replica));
    }

    fn set_paused(&self, is_paused: bool) {
        self.0.lock().iter().for_each(|it| it.set_paused(is_paused));
    }

    fn step(&self) {
        self.0.lock().iter().for_each(core::Sequencer::step);
    }

    fn advance(&self, nanoseconds: u128) -> PyResult<()> {
        self.with(|it| it.advance(duration(nanoseconds)).map_err(from_network))
    }

    fn migrate(&self, source: usize, canister: &[u8], to: usize) -> PyResult<()> {
        let order = Move { canister: principal(canister)?, to };
        self.with(|it| it.migrate(source, order).map_err(from_network))
    }

    fn hold_streams(&self, is_held: bool) {
        self.0.lock().iter().for_each(|it| it.hold_streams(is_held));
    }
}
