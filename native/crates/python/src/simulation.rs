//! The consensus model alone, under a steady flow of updates.

use std::time::Duration;

use cannery_consensus::{Config, Fault, Percentiles};
use cannery_protocol::SubnetKind;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::errors::{UsageError, from_json, guard};

#[derive(Deserialize)]
struct Run {
    nodes: usize,
    kind: SubnetKind,
    seed: u64,
    faults: Vec<Fault>,
    updates_per_second: u64,
    instructions: u64,
    seconds: u64,
}

#[pyfunction]
pub fn simulate(py: Python, run: &str) -> PyResult<String> {
    let Run { nodes, kind, seed, faults, updates_per_second, instructions, seconds } =
        from_json(run)?;
    let (config, duration) = (Config::mainnet(nodes, kind, seed), Duration::from_secs(seconds));
    let simulate = || {
        cannery_consensus::simulate(config, &faults, updates_per_second, instructions, duration)
            .map_err(|error| UsageError::new_err(format!("That cannot be simulated: {error}.")))
    };
    let summary = py.detach(|| guard(simulate))?;
    let seconds = |of: fn(Percentiles) -> Duration| summary.latency.map(|it| of(it).as_secs_f64());
    let report = json!({
        "offered": summary.offered,
        "achieved": summary.achieved,
        "block_rate": summary.block_rate,
        "median": seconds(|it| it.median),
        "p90": seconds(|it| it.p90),
        "p99": seconds(|it| it.p99),
        "halted": summary.halted.as_ref().map(ToString::to_string),
    });
    Ok(report.to_string())
}
