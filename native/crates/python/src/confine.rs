//! Confining the calling process.

use std::path::PathBuf;

use cannery_confine::{confine_calls, confine_files};
use pyo3::prelude::*;

#[pyfunction]
pub fn confine(writable: Vec<PathBuf>, readable: Vec<PathBuf>) -> (Option<String>, Option<String>) {
    (confine_files(&writable, &readable).err(), confine_calls().err())
}
