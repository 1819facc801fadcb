//! A search of a scenario's schedules, which shows each position on the network that it came from.

use std::sync::Arc;

use cannery_network::search::{Position, Progress, Scenario, Walk};
use cannery_network::{Error, SharedTrace};
use cannery_protocol::Answer;
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::errors::{from_json, from_network, guard};
use crate::network::{Call, Network, answer_to_python};
use crate::outcalls;

/// Looks for Ctrl-C after this many steps with nothing to show.
const BREATH: u64 = 256;

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Search {
    network: Py<Network>,
    scenario: Arc<Scenario>,
    traces: Vec<SharedTrace>,
    #[pyo3(get)]
    fair_length: usize,
    walk: Mutex<Option<Walk>>,
    /// The last that was shown, and the network's activity then.
    shown: Mutex<(Position, u64)>,
}

impl Search {
    fn show(&self, network: &mut cannery_network::Network, position: Position) {
        network.show(&position, &self.traces);
        *self.shown.lock() = (position, network.activity());
    }

    fn answers(py: Python, answers: &[Option<Answer>]) -> PyResult<Vec<Option<Py<PyAny>>>> {
        answers
            .iter()
            .map(|it| it.as_ref().map(|it| answer_to_python(py, it)).transpose())
            .collect()
    }

    fn walking<T>(&self, read: impl FnOnce(&Walk) -> T) -> T {
        read(self.walk.lock().as_ref().expect("`begin` comes first"))
    }
}

#[pymethods]
impl Search {
    #[new]
    fn new(py: Python, network: Py<Network>) -> PyResult<Self> {
        let (scenario, traces, fair_length, activity) = network.get().with(py, |network, _| {
            let mock = network.set_mock(None).unwrap_or_else(outcalls::no_mock);
            network.set_mock(Some(mock));
            let (scenario, traces) = network.begin_search()?;
            scenario.fair_length().map(|length| (scenario, traces, length, network.activity()))
        })?;
        let shown = Mutex::new((Position::start(&scenario), activity));
        Ok(Self {
            network,
            scenario: Arc::new(scenario),
            traces,
            fair_length,
            walk: Mutex::new(None),
            shown,
        })
    }

    #[expect(clippy::type_complexity, reason = "Python gives the fields their names")]
    fn calls(&self) -> Vec<(Vec<u8>, Vec<u8>, String, Vec<u8>)> {
        let calls = self.scenario.calls.iter().map(|call| &call.ingress);
        let bytes = |id: cannery_protocol::Principal| id.as_slice().to_vec();
        calls
            .map(|it| {
                (bytes(it.sender), bytes(it.receiver), it.method.to_string(), it.arg.to_vec())
            })
            .collect()
    }

    fn place_of(&self, call: &Call) -> Option<usize> {
        self.traces.iter().position(|trace| Arc::ptr_eq(trace, &call.0))
    }

    fn begin(&self, bounds: &str) -> PyResult<()> {
        *self.walk.lock() =
            Some(Walk::new(self.scenario.clone(), from_json(bounds)?, self.fair_length));
        Ok(())
    }

    fn next(&self, py: Python) -> PyResult<Option<(bool, usize, usize)>> {
        self.network.get().with(py, |network, keep_going| {
            let mut walk = self.walk.lock();
            let walk = walk.as_mut().expect("`begin` comes first");
            for step in 1.. {
                match walk.advance() {
                    Progress::Done => break,
                    Progress::Nothing if step % BREATH == 0 && !keep_going() => {
                        return Err(Error::Interrupted);
                    }
                    Progress::Nothing => {}
                    Progress::Judge { position, is_quiet } => {
                        let report = (is_quiet, position.faults, position.steps);
                        self.show(network, position);
                        return Ok(Some(report));
                    }
                }
            }
            Ok(None)
        })
    }

    fn is_undisturbed(&self, py: Python) -> PyResult<bool> {
        self.network.get().with(py, |network, _| Ok(network.activity() == self.shown.lock().1))
    }

    fn tally(&self) -> String {
        self.walking(|walk| serde_json::to_string(&walk.tally).expect("it is plain data"))
    }

    fn token(&self, py: Python) -> PyResult<String> {
        py.detach(|| guard(|| Ok(self.walking(|walk| self.scenario.token(&walk.path)))))
    }

    fn story(&self, py: Python, token: &str) -> PyResult<String> {
        py.detach(|| guard(|| Ok(self.scenario.replay(token).map_err(from_network)?.1)))
    }

    fn revisit(&self, py: Python, token: &str, steps: usize) -> PyResult<(bool, usize, usize)> {
        self.network.get().with(py, |network, _| {
            let position = self.scenario.replay(token)?.0.swap_remove(steps - 1);
            let report = (position.choices(&self.scenario, &[]).is_empty(), position.faults, steps);
            self.show(network, position);
            Ok(report)
        })
    }

    fn outcome(&self, py: Python) -> PyResult<Vec<Option<Py<PyAny>>>> {
        let answers = self.shown.lock().0.answers.clone();
        Self::answers(py, &answers)
    }

    fn struck(&self) -> Vec<usize> {
        let struck = |root| self.shown.lock().0.struck.contains(root);
        let calls = self.scenario.calls.iter().enumerate();
        calls.filter(|(_, call)| struck(&call.cause.root)).map(|(place, _)| place).collect()
    }

    fn in_turn(
        &self,
        py: Python,
        calls: Vec<usize>,
        from_start: bool,
    ) -> PyResult<Vec<Option<Py<PyAny>>>> {
        let position =
            if from_start { Position::start(&self.scenario) } else { self.shown.lock().0.clone() };
        Self::answers(py, &py.detach(|| guard(|| Ok(self.scenario.in_turn(&position, &calls))))?)
    }

    fn find_unstoppable(&self, py: Python) -> PyResult<Option<(Vec<u8>, String)>> {
        let find = || {
            let found = self.scenario.find_unstoppable()?;
            Some((found.canister.as_slice().to_vec(), self.scenario.token(&found.path)))
        };
        py.detach(|| guard(|| Ok(find())))
    }
}
