//! The body of a subnet process.

use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use cannery_engine::{CodeCache, Engine};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::errors::{from_network, guard};

#[pyfunction]
pub fn serve(
    py: Python,
    folder: PathBuf,
    cache: PathBuf,
    gateway: RawFd,
    compiler: RawFd,
) -> PyResult<()> {
    // SAFETY: the caller inherited these two sockets for this call alone, and gives them up.
    let [gateway, compiler] = [gateway, compiler].map(|fd| unsafe { UnixStream::from_raw_fd(fd) });
    let compiler = Mutex::new(compiler);
    // Should the supervisor fail to fill the cache, the engine compiles for itself.
    let compile =
        move |module: &[u8]| drop(cannery_network::ask_supervisor(&mut compiler.lock(), module));
    let engine = Engine::new(Some(CodeCache::read_only(cache, compile)));
    py.detach(|| guard(|| cannery_network::serve(&folder, engine, gateway).map_err(from_network)))
}
