//! The network in this process. Python's lock is released whenever Wasm may run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cannery_engine::Memory;
use cannery_network::{
    self as core, Endpoint, Error, Fault, KeepGoing, SharedTrace, Snapshot, Tap, UserCall,
};
use cannery_protocol::{Answer, Cycles, SenderInfo};
use cannery_query::Queries;
use cannery_storage::Disk;
use cannery_subnet::{Amendment, Canister, Fate, Move};
use parking_lot::Mutex;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyBytes;

use crate::errors::{UsageError, from_json, from_network, guard, principal};
use crate::modules::{PERFORMING, engine, frames};
use crate::outcalls::{self, Got};

/// How long a query waits for the network before it looks again for a snapshot.
const GLANCE: Duration = Duration::from_millis(1);

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Network {
    core: Mutex<Option<core::Network>>,
    /// While one thread runs rounds, the moment before them, for queries from the others.
    meanwhile: Mutex<Option<Arc<Snapshot>>>,
    tap: Tap,
}

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Call(pub SharedTrace);

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Saved(core::Saved);

impl From<core::Network> for Network {
    fn from(network: core::Network) -> Self {
        let tap = network.tap().clone();
        Self { core: Mutex::new(Some(network)), meanwhile: Mutex::default(), tap }
    }
}

/// Works without Python's lock, and stops for a signal such as Ctrl-C.
fn detached<T: Send>(
    py: Python,
    work: impl FnOnce(KeepGoing) -> Result<T, Error> + Send,
) -> PyResult<T> {
    if PERFORMING.get() {
        return Err(UsageError::new_err(
            "A stand-in or a mock cannot use a network while it is being called.",
        ));
    }
    py.detach(|| {
        guard(|| {
            let mut signal = None;
            let result = work(&mut || {
                signal = Python::attach(|py| py.check_signals()).err();
                signal.is_none()
            });
            result.map_err(|error| signal.unwrap_or_else(|| from_network(error)))
        })
    })
}

fn open(network: &mut Option<core::Network>) -> Result<&mut core::Network, Error> {
    network.as_mut().ok_or_else(|| Error::Misuse("The network is closed.".into()))
}

impl Network {
    /// The lock is taken only without Python's, so that neither can wait on the other.
    pub fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut core::Network, KeepGoing) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        detached(py, |keep_going| work(open(&mut self.core.lock())?, keep_going))
    }

    /// The same, for work that may take long.
    fn running<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut core::Network, KeepGoing) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        struct Withdraw<'a>(&'a Network);
        impl Drop for Withdraw<'_> {
            fn drop(&mut self) {
                let _freed_once_unlocked = self.0.meanwhile.lock().take();
            }
        }
        self.with(py, |network, keep_going| {
            *self.meanwhile.lock() = Some(Arc::new(network.snapshot()));
            let _at_the_end = Withdraw(self);
            work(network, keep_going)
        })
    }

    fn snapshot_for(&self, call: &UserCall) -> Result<Arc<Snapshot>, Error> {
        loop {
            if let Some(snapshot) = self.meanwhile.lock().clone() {
                return Ok(snapshot);
            }
            if let Some(mut network) = self.core.try_lock_for(GLANCE) {
                return open(&mut network)?.snapshot_for(call).map(Arc::new);
            }
        }
    }

    fn read<T: Send>(
        &self,
        py: Python,
        canister: &[u8],
        read: impl FnOnce(&Canister) -> T + Send,
    ) -> PyResult<Option<T>> {
        let id = principal(canister)?;
        self.with(py, |network, _| {
            let canister =
                network.locate(id)?.and_then(|subnet| network.state(subnet).canister(id));
            Ok(canister.map(|it| read(&it)))
        })
    }
}

/// A call's sender, its receiver, its method, its argument, an id on the subnet that it is for, and
/// what a canister says of the sender, with that canister.
#[derive(FromPyObject)]
struct Request<'py>(
    Bytes<'py>,
    Bytes<'py>,
    PyBackedStr,
    Bytes<'py>,
    Option<Bytes<'py>>,
    Option<(Vec<u8>, Bytes<'py>)>,
);

type Bytes<'py> = Bound<'py, PyBytes>;

impl Request<'_> {
    fn into_call(self) -> PyResult<UserCall> {
        let Self(sender, receiver, method, arg, via, info) = self;
        let id = |bytes: Bytes| principal(bytes.as_bytes());
        let (method, arg, via) =
            ((*method).into(), arg.as_bytes().into(), via.map(id).transpose()?);
        let vouch = |(data, signer): (Vec<u8>, _)| {
            id(signer).map(|signer| SenderInfo { data: data.into(), signer }.into())
        };
        let sender_info = info.map(vouch).transpose()?;
        Ok(UserCall { sender: id(sender)?, sender_info, receiver: id(receiver)?, method, arg, via })
    }
}

#[pymethods]
impl Network {
    #[new]
    fn new(genesis: &str, cache: PathBuf) -> PyResult<Self> {
        let genesis = from_json(genesis)?;
        guard(|| core::Network::new(genesis, engine(&cache)).map(Self::from).map_err(from_network))
    }

    #[staticmethod]
    fn from_checkpoint(py: Python, path: PathBuf, cache: PathBuf) -> PyResult<(Self, String)> {
        let read = || core::Network::from_checkpoint(&path, &engine(&cache)).map_err(from_network);
        py.detach(|| guard(read)).map(|(network, notes)| (network.into(), notes))
    }

    fn store_in(&self, py: Python, state_dir: PathBuf) -> PyResult<Self> {
        self.with(py, |network, _| network.store_in(Disk::default(), &state_dir).map(Self::from))
    }

    fn checkpoint(&self, py: Python, name: Option<&str>, notes: &str) -> PyResult<Self> {
        self.running(py, |network, _| {
            network.checkpoint(name, notes).map(|()| network.fork().into())
        })
    }

    fn export(&self, py: Python, path: PathBuf, notes: &str) -> PyResult<()> {
        self.running(py, |network, _| network.export(&path, notes))
    }

    fn take_notices(&self, py: Python) -> PyResult<Vec<String>> {
        self.with(py, |network, _| Ok(network.take_notices()))
    }

    fn close(&self, py: Python) -> PyResult<Vec<String>> {
        let close = || self.core.lock().take().map_or(Ok(Vec::new()), core::Network::close);
        py.detach(|| guard(|| close().map_err(from_network)))
    }

    fn describe(&self, py: Python) -> PyResult<String> {
        self.with(py, |network, _| Ok(network.describe()))
    }

    fn submit(&self, py: Python, request: Request) -> PyResult<Call> {
        let call = request.into_call()?;
        self.with(py, |network, _| network.submit(call).map(Call))
    }

    fn update(&self, py: Python, request: Request) -> PyResult<Call> {
        let call = request.into_call()?;
        self.running(py, |network, keep_going| {
            let trace = network.submit(call)?;
            network.wait(&trace, keep_going).map(|()| Call(trace))
        })
    }

    fn query(&self, py: Python, request: Request) -> PyResult<Call> {
        let call = request.into_call()?;
        detached(py, |keep_going| self.snapshot_for(&call)?.query(call, keep_going).map(Call))
    }

    fn wait(&self, py: Python, call: &Call) -> PyResult<()> {
        self.running(py, |network, keep_going| network.wait(&call.0, keep_going))
    }

    fn tick(&self, py: Python, rounds: u64) -> PyResult<()> {
        self.running(py, |network, keep_going| network.tick(rounds, keep_going))
    }

    fn advance(&self, py: Python, nanoseconds: u128) -> PyResult<()> {
        self.running(py, |network, keep_going| network.advance(duration(nanoseconds), keep_going))
    }

    #[pyo3(signature = (nanoseconds, certify = false))]
    fn jump(&self, py: Python, nanoseconds: u128, certify: bool) -> PyResult<()> {
        self.with(py, |network, _| network.jump(duration(nanoseconds), certify))
    }

    fn settle(&self, py: Python) -> PyResult<()> {
        self.running(py, |network, keep_going| network.settle(keep_going))
    }

    fn time_ns(&self, py: Python) -> PyResult<u64> {
        self.with(py, |network, _| Ok(network.time().0))
    }

    fn height(&self, py: Python) -> PyResult<u64> {
        self.with(py, |network, _| Ok(network.state(0).height()))
    }

    fn state_hash(&self, py: Python, subnet: Option<usize>) -> PyResult<[u8; 32]> {
        self.with(py, |network, _| {
            Ok(subnet.map_or_else(|| network.state_hash(), |it| network.state(it).hash()))
        })
    }

    fn configure(&self, py: Python, timing: &str, lag: Option<u64>) -> PyResult<()> {
        let timing = from_json(timing)?;
        self.with(py, |network, _| {
            network.configure(timing, lag);
            Ok(())
        })
    }

    fn set_tracing(&self, is_on: bool) {
        self.tap.set_tracing(is_on);
    }

    fn set_keeping(&self, is_on: bool) {
        self.tap.set_keeping(is_on);
    }

    fn take_kept(&self) -> Vec<Call> {
        self.tap.take_kept().into_iter().map(Call).collect()
    }

    fn set_queries(&self, py: Python, options: &str) -> PyResult<()> {
        let queries = Queries::new(from_json(options)?);
        self.with(py, |network, _| {
            network.queries = queries;
            Ok(())
        })
    }

    fn query_stats(&self, py: Python) -> PyResult<String> {
        self.with(py, |network, _| Ok(serde_json::json!(network.queries.stats()).to_string()))
    }

    fn set_profiling(&self, py: Python, profiling: Option<&str>) -> PyResult<()> {
        let frames = frames(profiling)?;
        self.with(py, |network, _| {
            network.set_profiling(frames);
            Ok(())
        })
    }

    fn canister_ids(&self, py: Python) -> PyResult<Vec<Vec<u8>>> {
        self.with(py, |network, _| {
            let ids = network.states().flat_map(|state| state.users_canisters());
            Ok(ids.map(|id| id.as_slice().to_vec()).collect())
        })
    }

    fn summary(&self, py: Python, canister: &[u8]) -> PyResult<Option<String>> {
        let id = principal(canister)?;
        self.with(py, |network, _| {
            let state = network.locate(id)?.map(|subnet| network.state(subnet));
            Ok(state.and_then(|it| Some(core::summarize(&*it.canister(id)?, it).to_string())))
        })
    }

    fn host_of(&self, py: Python, canister: &[u8]) -> PyResult<Option<usize>> {
        let id = principal(canister)?;
        self.with(py, |network, _| network.locate(id))
    }

    fn migrate(&self, py: Python, canister: &[u8], to: usize) -> PyResult<()> {
        let order = Move { canister: principal(canister)?, to };
        self.running(py, |network, keep_going| network.migrate(order, keep_going))
    }

    fn inject(&self, py: Python, subnet: usize, fault: &str) -> PyResult<()> {
        let fault = from_json(fault)?;
        self.with(py, |network, _| network.inject(subnet, fault))
    }

    fn heal(&self, py: Python, subnet: usize, fault: &str) -> PyResult<()> {
        let fault: Option<Fault> = from_json(fault)?;
        self.with(py, |network, _| network.heal(subnet, fault.as_ref()))
    }

    fn hold(&self, py: Python, hold: &str) -> PyResult<u64> {
        let hold = from_json(hold)?;
        self.with(py, |network, _| network.hold(hold))
    }

    fn lift(&self, py: Python, hold: u64) -> PyResult<()> {
        self.with(py, |network, _| {
            network.lift(hold);
            Ok(())
        })
    }

    fn held(&self, py: Python) -> PyResult<String> {
        self.with(py, |network, _| Ok(network.held()))
    }

    fn decide(&self, py: Python, message: &str, fate: &str) -> PyResult<()> {
        let fate = match fate {
            "reject" => Fate::Reject,
            "time_out" => Fate::TimeOut,
            _ => Fate::Deliver,
        };
        self.with(py, |network, _| network.decide(message, fate))
    }

    fn set_mock(&self, py: Python, handler: Option<Py<PyAny>>) -> PyResult<()> {
        self.with(py, |network, _| Ok(network.set_mock(handler.map(outcalls::mock)))).map(drop)
    }

    fn outcalls(&self, py: Python) -> PyResult<Vec<(usize, outcalls::Fields)>> {
        let waiting = self.with(py, |network, _| Ok(network.outcalls()))?;
        Ok(waiting.iter().map(|(subnet, outcall)| (*subnet, outcalls::fields(outcall))).collect())
    }

    fn answer_outcall(
        &self,
        py: Python,
        subnet: usize,
        number: u64,
        got: Vec<Got>,
    ) -> PyResult<()> {
        let fetches = outcalls::fetches(got)?;
        self.with(py, |network, _| network.answer_outcall(subnet, number, &fetches))
    }

    fn fork(&self, py: Python) -> PyResult<Self> {
        self.with(py, |network, _| Ok(network.fork().into()))
    }

    fn save(&self, py: Python) -> PyResult<Saved> {
        self.with(py, |network, _| network.save().map(Saved))
    }

    fn restore(&self, py: Python, saved: &Saved) -> PyResult<()> {
        self.with(py, |network, _| {
            network.restore(&saved.0);
            Ok(())
        })
    }

    fn take_prints(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let prints = self.tap.take_prints();
        prints.iter().map(|(id, text)| (id.as_slice().to_vec(), text.to_vec())).collect()
    }

    fn balance(&self, py: Python, canister: &[u8]) -> PyResult<Option<u128>> {
        self.read(py, canister, |canister| canister.account.balance.0)
    }

    #[expect(clippy::type_complexity, reason = "Python gives the fields their names")]
    fn logs(&self, py: Python, canister: &[u8]) -> PyResult<Option<Vec<(u64, u64, Vec<u8>)>>> {
        self.read(py, canister, |canister| {
            canister.log.records().map(|it| (it.index, it.time.0, it.content.to_vec())).collect()
        })
    }

    #[expect(clippy::type_complexity, reason = "Python gives the fields their names")]
    fn commitments(
        &self,
        py: Python,
        canister: &[u8],
    ) -> PyResult<Option<(Option<u64>, Vec<Vec<u8>>)>> {
        let id = |callee: cannery_protocol::Principal| callee.as_slice().to_vec();
        self.read(py, canister, |it| {
            (it.timer().map(|time| time.0), it.awaited().map(id).collect())
        })
    }

    fn controllers(&self, py: Python, canister: &[u8]) -> PyResult<Option<Vec<Vec<u8>>>> {
        self.read(py, canister, |it| {
            it.settings.controllers.iter().map(|id| id.as_slice().to_vec()).collect()
        })
    }

    fn stable_memory(&self, py: Python, canister: &[u8]) -> PyResult<Option<Py<PyBytes>>> {
        let memory =
            self.read(py, canister, |it| it.stable_memory().cloned().unwrap_or_default())?;
        let copy = |Memory { pages, bytes }| {
            let fill = |buffer: &mut [u8]| {
                guard(|| {
                    pages.read(0, buffer);
                    Ok(())
                })
            };
            PyBytes::new_with(py, bytes as usize, fill).map(Bound::unbind)
        };
        memory.map(copy).transpose()
    }

    fn set_stable_memory(&self, py: Python, canister: &[u8], data: &[u8]) -> PyResult<()> {
        let id = principal(canister)?;
        self.with(py, |network, _| network.amend(id, Amendment::StableMemory(data)))
    }

    fn add_cycles(&self, py: Python, canister: &[u8], cycles: u128) -> PyResult<()> {
        let id = principal(canister)?;
        self.with(py, |network, _| network.amend(id, Amendment::AddCycles(Cycles(cycles))))
    }

    fn root_key(&self, py: Python) -> PyResult<Vec<u8>> {
        self.public_key(py, 0)
    }

    fn public_key(&self, py: Python, subnet: usize) -> PyResult<Vec<u8>> {
        self.with(py, |network, _| Ok(network.public_key(subnet).to_vec()))
    }

    fn serve(
        &self,
        py: Python,
        endpoint: u16,
        name: &[u8],
        body: &[u8],
    ) -> PyResult<(u16, Vec<u8>)> {
        let unknown = || UsageError::new_err(format!("There is no endpoint {endpoint}."));
        let (endpoint, named) =
            (Endpoint::from_code(endpoint).ok_or_else(unknown)?, principal(name)?);
        self.running(py, |network, keep_going| network.serve(endpoint, named, body, keep_going))
    }

    fn module_hash(&self, py: Python, canister: &[u8]) -> PyResult<Option<[u8; 32]>> {
        self.read(py, canister, |canister| Some(canister.module()?.hash)).map(Option::flatten)
    }

    fn metadata(&self, py: Python, canister: &[u8], name: &str) -> PyResult<Option<Vec<u8>>> {
        let section = |it: &Canister| Some(it.module()?.metadata.get(name)?.content.to_vec());
        self.read(py, canister, section).map(Option::flatten)
    }
}

pub fn duration(nanoseconds: u128) -> Duration {
    Duration::from_nanos(nanoseconds.try_into().unwrap_or(u64::MAX))
}

/// A reply is `bytes`. A reject is its code, its error code and its message.
pub fn answer_to_python(py: Python, answer: &Answer) -> PyResult<Py<PyAny>> {
    match answer {
        Ok(reply) => PyBytes::new(py, reply).into_py_any(py),
        Err(reject) => {
            (reject.code() as u8, reject.error.to_string(), &reject.message).into_py_any(py)
        }
    }
}

#[pymethods]
impl Call {
    fn answer(&self, py: Python) -> PyResult<Option<Py<PyAny>>> {
        let answer = self.0.lock().answer.clone();
        answer.map(|answer| answer_to_python(py, &answer)).transpose()
    }

    fn costs(&self) -> Option<(u64, u128)> {
        self.0.lock().costs().map(|(instructions, cycles)| (instructions, cycles.0))
    }

    fn latency(&self) -> Option<f64> {
        self.0.lock().latency().as_ref().map(Duration::as_secs_f64)
    }

    fn trace(&self) -> Option<String> {
        self.0.lock().to_json().map(|it| it.to_string())
    }
}
