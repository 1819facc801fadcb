//! A back end that is written in Python. `cannery/flow/backend.py` has its interface.

use bytes::Bytes;
use cannery_flow::{self as core, Fault, Handle, Outcome, Source};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::value::{Value, handle_from};
use crate::errors::CanneryError;

pub struct Backend {
    object: Py<PyAny>,
    is_remote: bool,
    /// What was raised that is no failure of the job's: Ctrl-C, or a bug.
    interruption: Mutex<Option<PyErr>>,
}

impl Backend {
    pub fn new(object: &Bound<PyAny>, is_remote: bool) -> Self {
        Self { object: object.clone().unbind(), is_remote, interruption: Mutex::default() }
    }

    pub fn interrupt(&self, error: PyErr) {
        self.interruption.lock().get_or_insert(error);
    }

    pub fn interruption(&self) -> PyErr {
        self.interruption.lock().take().expect("only an exception interrupts a job")
    }

    fn ask<T>(&self, ask: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T, Fault> {
        Python::attach(|py| {
            ask(self.object.bind(py)).map_err(|error| {
                if error.is_instance_of::<CanneryError>(py) {
                    return Fault::Failed(error.value(py).to_string());
                }
                self.interrupt(error);
                Fault::Interrupted
            })
        })
    }
}

impl Source for Backend {
    fn fetch(&self, object: Handle) -> Result<Option<Bytes>, Fault> {
        self.ask(|backend| {
            let found = backend.call_method1("fetch", (&object.as_bytes()[..],))?;
            Ok(found.extract::<Option<PyBackedBytes>>()?.map(|it| Bytes::copy_from_slice(&it)))
        })
    }
}

impl core::Backend for Backend {
    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn holds(&self, blob: Handle) -> bool {
        let holds =
            |it: &Bound<PyAny>| it.call_method1("holds", (&blob.as_bytes()[..],))?.extract();
        self.ask(holds).unwrap_or(false)
    }

    fn run(&self, input: core::Value, held: &[Handle]) -> Result<Outcome, Fault> {
        let (output, left, instructions) = self.ask(|backend| {
            let held: Vec<_> =
                held.iter().map(|it| PyBytes::new(backend.py(), it.as_bytes())).collect();
            let ran = backend.call_method1("run", (Value(input.clone()), held))?;
            let (output, left, instructions): (Py<Value>, Vec<PyBackedBytes>, u64) =
                ran.extract()?;
            let left = left.iter().map(|it| handle_from(it)).collect::<PyResult<_>>()?;
            Ok((output.get().0.clone(), left, instructions))
        })?;
        let (given, mut made) = (input.objects(), output.objects());
        made.retain(|object, _| !given.contains_key(object));
        Ok(Outcome { output: output.handle, made, left, instructions })
    }

    fn cancel(&self) {
        let _the_job_has_failed_already = self.ask(|it| it.call_method0("cancel").map(drop));
    }
}
