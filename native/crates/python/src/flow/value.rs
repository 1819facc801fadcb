//! `cannery.flow.Value`, and how plain Python values become one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::Bytes;
use cannery_flow::{self as core, Data, Handle, Kind, Limits, Selector, file_chunks};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBool, PyBytes, PyDict, PyInt, PyList, PyString, PyTuple};

use crate::errors::UsageError;

/// Of plain lists within lists. Values that are made one at a time can nest to any depth.
const MAX_NESTING: usize = 100;

#[pyclass(frozen, module = "cannery.flow")]
pub struct Value(pub core::Value);

pub fn coerce(given: &Bound<PyAny>) -> PyResult<core::Value> {
    coerce_nested(given, MAX_NESTING)
}

fn coerce_nested(given: &Bound<PyAny>, levels: usize) -> PyResult<core::Value> {
    if let Ok(value) = given.cast::<Value>() {
        Ok(value.get().0.clone())
    } else if given.is_instance_of::<PyInt>() && !given.is_instance_of::<PyBool>() {
        let problem = |_| "A number in a job is from 0 to 2**64 - 1.";
        let number: u64 = given.extract().map_err(problem).map_err(UsageError::new_err)?;
        Ok(Handle::of_blob(&number.to_le_bytes()).into())
    } else if let Ok(text) = given.cast::<PyString>() {
        let problem = |error| UsageError::new_err(format!("Text in a job must be UTF-8: {error}"));
        Ok(core::Value::blob(text.to_cow().map_err(problem)?.into_owned()))
    } else if let Ok(content) = given.extract::<PyBackedBytes>() {
        Ok(core::Value::blob(Bytes::from_owner(content)))
    } else if given.is_instance_of::<PyList>() || given.is_instance_of::<PyTuple>() {
        let too_deep = || UsageError::new_err(format!("Lists nest at most {MAX_NESTING} deep."));
        let levels = levels.checked_sub(1).ok_or_else(too_deep)?;
        let entries = given.try_iter()?.map(|entry| coerce_nested(&entry?, levels));
        entries.collect::<PyResult<_>>().map(core::Value::tree)
    } else {
        Err(UsageError::new_err(format!(
            "A job's value is a `Value`, bytes, text, a whole number or a list of those, not {}.",
            given.get_type().name()?
        )))
    }
}

pub fn handle_from(bytes: &[u8]) -> PyResult<Handle> {
    let forged = || UsageError::new_err(format!("No value has the handle {}.", hex::encode(bytes)));
    Handle::from_bytes(bytes).ok_or_else(forged)
}

impl Value {
    fn unreadable(&self, wanted: &str) -> PyErr {
        let handle = self.0.handle;
        UsageError::new_err(match handle.kind() {
            Kind::Blob => format!("{handle} is a blob, not {wanted}."),
            Kind::Tree => format!("{handle} is a tree, not {wanted}."),
            Kind::BlobRef | Kind::TreeRef => {
                format!("{handle} is a Ref, which cannot be read. Evaluate `strict` of it.")
            }
            Kind::Thunk | Kind::Encode => format!("{handle} is yet to be evaluated."),
        })
    }

    fn content(&self, wanted: &str) -> PyResult<&[u8]> {
        let content = self.0.content().filter(|_| self.0.handle.kind() == Kind::Blob);
        content.ok_or_else(|| self.unreadable(wanted))
    }

    fn wrapped(&self, wrap: fn(Handle) -> Handle) -> Self {
        Self(self.0.clone().map(wrap))
    }
}

#[pymethods]
impl Value {
    #[getter]
    fn kind(&self) -> &'static str {
        ["blob", "tree", "blob_ref", "tree_ref", "thunk", "encode"][self.0.handle.kind() as usize]
    }

    #[getter]
    fn size(&self) -> PyResult<u64> {
        let handle = self.0.handle;
        handle.is_data().then(|| handle.size()).ok_or_else(|| self.unreadable("data"))
    }

    #[getter]
    fn handle(&self) -> String {
        hex::encode(self.0.handle.as_bytes())
    }

    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.content("a blob").map(|content| PyBytes::new(py, content))
    }

    fn __int__(&self) -> PyResult<u64> {
        let wanted = "a number of 8 bytes";
        self.content(wanted)?
            .try_into()
            .map(u64::from_le_bytes)
            .map_err(|_| self.unreadable(wanted))
    }

    fn __getitem__(&self, index: isize) -> PyResult<Self> {
        if self.0.handle.kind() != Kind::Tree {
            return Err(self.unreadable("a tree"));
        }
        let from_start = if index < 0 { index + self.0.handle.size() as isize } else { index };
        let entry = usize::try_from(from_start).ok().and_then(|index| self.0.entry(index));
        entry.map(Self).ok_or_else(|| PyIndexError::new_err("tree index out of range"))
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if self.0.handle.kind() != Kind::Tree {
            return Err(self.unreadable("a tree"));
        }
        let entries: Vec<_> = (0..).map_while(|index| self.0.entry(index)).map(Self).collect();
        Ok(PyList::new(py, entries)?.try_iter()?.into_any())
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0.handle == other.0.handle
    }

    fn __hash__(&self) -> u64 {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        BuildHasherDefault::<DefaultHasher>::new().hash_one(self.0.handle)
    }

    fn __repr__(&self) -> String {
        format!("<Value {}>", self.0.handle)
    }

    #[staticmethod]
    fn _of(given: &Bound<PyAny>) -> PyResult<Self> {
        coerce(given).map(Self)
    }

    #[staticmethod]
    fn _named(handle: &[u8]) -> PyResult<Self> {
        Ok(Self(handle_from(handle)?.reference().into()))
    }

    #[staticmethod]
    fn _chunks(py: Python, path: PathBuf) -> PyResult<Self> {
        Ok(Self(py.detach(|| file_chunks(&path))?))
    }

    #[staticmethod]
    fn _apply(
        limits: (u64, u64),
        procedure: &Bound<PyAny>,
        arguments: &Bound<PyTuple>,
    ) -> PyResult<Self> {
        let arguments = arguments.iter().map(|it| coerce(&it)).collect::<PyResult<_>>()?;
        Ok(Self(core::Value::apply(
            Limits { instructions: limits.0, memory: limits.1 },
            coerce(procedure)?,
            arguments,
        )))
    }

    fn _select(&self, start: u64, stop: Option<u64>) -> Self {
        let selector = stop.map_or(Selector::One(start), |stop| Selector::Range(start..stop));
        Self(self.0.clone().select(&selector))
    }

    fn _identify(&self) -> Self {
        self.wrapped(Handle::thunk)
    }

    fn _ref(&self) -> Self {
        self.wrapped(Handle::reference)
    }

    fn _strict(&self) -> Self {
        self.wrapped(Handle::strict)
    }

    fn _shallow(&self) -> Self {
        self.wrapped(Handle::shallow)
    }

    fn _pack<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyDict>)> {
        let objects = PyDict::new(py);
        for (object, data) in self.0.objects() {
            objects.set_item(&object.as_bytes()[..], &data.to_bytes()[..])?;
        }
        Ok((PyBytes::new(py, self.0.handle.as_bytes()), objects))
    }

    #[staticmethod]
    fn _unpack(handle: &[u8], objects: BTreeMap<Vec<u8>, PyBackedBytes>) -> PyResult<Self> {
        let check = |(object, content): (Vec<u8>, PyBackedBytes)| {
            let object = handle_from(&object)?;
            let damaged = || UsageError::new_err(format!("{object} was damaged on its way."));
            Ok((object, Data::checked(object, Bytes::from_owner(content)).ok_or_else(damaged)?))
        };
        let objects = objects.into_iter().map(check).collect::<PyResult<_>>()?;
        Ok(Self(core::Value::with_objects(handle_from(handle)?, objects)))
    }
}
