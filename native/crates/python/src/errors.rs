//! Rust's failures as Python's exceptions.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cannery_network::Error;
use cannery_protocol::Principal;
use cannery_storage::catch_damage;
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use crate::modules::RAISED;

pyo3::import_exception!(cannery_emulator.errors, CanneryError);
pyo3::import_exception!(cannery_emulator.errors, UsageError);
pyo3::import_exception!(cannery_emulator.errors, CandidError);
pyo3::import_exception!(cannery_emulator.errors, Halted);

thread_local! {
    /// Whether a panic here will become an exception, and where the last one was.
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

pub fn record_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match GUARDED.get() {
        true => LAST_PANIC.set(Some(panic.to_string())),
        false => print(panic),
    }));
}

/// Runs `work`, turning a panic, or damage to stored pages, into a `CanneryError`. What a
/// mock raised meanwhile comes first.
pub fn guard<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let was_guarded = GUARDED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(|| {
        catch_damage(work).unwrap_or_else(|damage| Err(from_network(damage.into())))
    }));
    GUARDED.set(was_guarded);
    RAISED.take().map_or(Ok(()), Err)?;
    result.unwrap_or_else(|_| {
        let what = LAST_PANIC.take().unwrap_or_else(|| "a worker thread panicked".into());
        Err(CanneryError::new_err(format!(
            "Cannery hit a bug of its own. Please report it: {what}"
        )))
    })
}

pub fn from_network(error: Error) -> PyErr {
    match error {
        Error::Misuse(text) | Error::Storage(cannery_storage::Error::Misuse(text)) => {
            UsageError::new_err(text)
        }
        Error::Unrouted(_) => UsageError::new_err(error.to_string()),
        Error::Stuck(text) => Halted::new_err(text),
        other => CanneryError::new_err(other.to_string()),
    }
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| UsageError::new_err(error.to_string()))
}

pub fn principal(bytes: &[u8]) -> PyResult<Principal> {
    Principal::try_from_slice(bytes).map_err(|error| UsageError::new_err(error.to_string()))
}
