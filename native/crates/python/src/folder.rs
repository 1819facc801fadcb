//! A network's folder. What it reports crosses as JSON.

use std::path::PathBuf;

use cannery_network::{self as core, Error, Target};
use cannery_storage::{Disk, Lock};
use parking_lot::Mutex;
use pyo3::prelude::*;
use serde::Serialize;

use crate::errors::{UsageError, from_json, from_network, guard, principal};
use crate::modules::{engine, frames};

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Folder {
    folder: core::Folder,
    lock: Mutex<Option<Lock>>,
}

#[derive(FromPyObject)]
enum NameOrHeight {
    Name(String),
    Height(u64),
}

impl Folder {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&core::Folder) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        py.detach(|| guard(|| work(&self.folder).map_err(from_network)))
    }

    fn locked<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&core::Folder, &Lock) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        self.with(py, |folder| match &*self.lock.lock() {
            Some(lock) => work(folder, lock),
            None => Err(Error::Misuse("The folder is not locked.".into())),
        })
    }
}

fn json(value: impl Serialize) -> PyResult<String> {
    serde_json::to_string(&value).map_err(|error| UsageError::new_err(error.to_string()))
}

#[pymethods]
impl Folder {
    #[new]
    fn new(state_dir: PathBuf, cache: PathBuf) -> PyResult<Self> {
        let folder = core::Folder::new(Disk::default(), &state_dir, engine(&cache));
        Ok(Self { folder: folder.map_err(from_network)?, lock: Mutex::new(None) })
    }

    fn lock(&self, py: Python) -> PyResult<()> {
        self.with(py, |folder| folder.lock().map(|lock| *self.lock.lock() = Some(lock)))
    }

    fn unlock(&self, py: Python) {
        py.detach(|| self.lock.lock().take());
    }

    fn ensure(&self, py: Python, genesis: &str, replicas: usize) -> PyResult<Vec<Vec<PathBuf>>> {
        let genesis = from_json(genesis)?;
        self.locked(py, |folder, lock| {
            folder.ensure(lock, genesis).and_then(|()| folder.replicate(lock, replicas))
        })
    }

    fn elect(&self, py: Python) -> PyResult<()> {
        self.locked(py, core::Folder::elect)
    }

    fn resync(
        &self,
        py: Python,
        seat: (usize, usize),
        source: PathBuf,
        is_suspect: bool,
    ) -> PyResult<u64> {
        self.with(py, |folder| folder.resync(seat, &source, is_suspect))
    }

    fn checkpoint(&self, py: Python) -> PyResult<Vec<PathBuf>> {
        self.locked(py, core::Folder::checkpoint)
    }

    fn restore(&self, py: Python, target: NameOrHeight, notes: &str) -> PyResult<String> {
        let target = match target {
            NameOrHeight::Name(name) => Target::Saved(name),
            NameOrHeight::Height(height) => Target::Height(height),
        };
        json(self.locked(py, |folder, lock| folder.restore(lock, &target, notes))?)
    }

    fn reset(&self, py: Python, notes: &str) -> PyResult<String> {
        json(self.locked(py, |folder, lock| folder.reset(lock, notes))?)
    }

    fn save(
        &self,
        py: Python,
        name: Option<&str>,
        subnets: Vec<PathBuf>,
        notes: &str,
    ) -> PyResult<String> {
        json(self.with(py, |folder| folder.save(name, &subnets, notes))?)
    }

    fn check_vacant(&self, py: Python, name: &str) -> PyResult<()> {
        self.with(py, |folder| folder.check_vacant(name))
    }

    fn saved_path(&self, py: Python, name: &str) -> PyResult<PathBuf> {
        self.with(py, |folder| folder.saved_path(name))
    }

    fn delete(&self, py: Python, name: &str) -> PyResult<()> {
        self.with(py, |folder| folder.delete(name))
    }

    fn survey(&self, py: Python) -> PyResult<String> {
        json(self.with(py, core::Folder::list)?)
    }

    fn verify(&self, py: Python, name: Option<&str>) -> PyResult<(usize, Vec<String>)> {
        self.with(py, |folder| folder.verify(name))
    }

    fn export(&self, py: Python, name: &str, path: PathBuf) -> PyResult<String> {
        json(self.with(py, |folder| folder.export(name, &path))?)
    }

    fn take_in(
        &self,
        py: Python,
        path: PathBuf,
        name: &str,
        importer: &[u8],
        take_control: bool,
    ) -> PyResult<String> {
        let importer = principal(importer)?;
        json(self.with(py, |folder| folder.import(&path, name, importer, take_control))?)
    }

    fn replay(&self, py: Python) -> PyResult<String> {
        json(self.with(py, core::Folder::replay)?)
    }

    fn trace(&self, py: Python, name: Option<&str>, profiling: Option<&str>) -> PyResult<String> {
        let frames = frames(profiling)?;
        json(self.with(py, |folder| folder.trace(name, frames))?.to_json())
    }

    fn calls(&self, py: Python, limit: usize) -> PyResult<String> {
        json(self.with(py, |folder| folder.calls(limit))?)
    }

    fn reopen(&self, py: Python, height: u64, notes: &str) -> PyResult<String> {
        json(self.with(py, |folder| folder.reopen(height, notes))?)
    }
}
