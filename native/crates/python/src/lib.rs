//! `cannery_emulator._native`. This is the only crate that knows of Python, and `_native.pyi`
//! documents what it exports.

mod agent;
mod candid;
mod confine;
mod errors;
mod flow;
mod folder;
mod identity;
mod modules;
mod network;
mod outcalls;
mod prices;
mod search;
mod served;
mod simulation;
mod web;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::agent::{Agent, effective_canister};
    #[pymodule_export]
    use crate::candid::{Interface, Signature, format_untyped, parse_untyped};
    #[pymodule_export]
    use crate::confine::confine;
    #[pymodule_export]
    use crate::flow::{Report, Runtime, Value, invoke};
    #[pymodule_export]
    use crate::folder::Folder;
    #[pymodule_export]
    use crate::identity::{Identity, verify_canister_signature};
    #[pymodule_export]
    use crate::modules::{
        assemble_wat, check_module, compile_module, engage_understudy, evict_instances,
        read_metadata, set_coverage, take_coverage,
    };
    #[pymodule_export]
    use crate::network::{Call, Network, Saved};
    #[pymodule_export]
    use crate::prices::{idle_costs, reprice};
    #[pymodule_export]
    use crate::search::Search;
    #[pymodule_export]
    use crate::served::{Sequencer, serve};
    #[pymodule_export]
    use crate::simulation::simulate;

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::errors::record_panics();
        Ok(())
    }
}
