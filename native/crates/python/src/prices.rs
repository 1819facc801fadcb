//! What usage and storage would cost under any tariff.

use cannery_protocol::{Account, Tariff};
use pyo3::prelude::*;

use crate::errors::{UsageError, from_json, guard};

#[pyfunction]
pub fn reprice(usage: &str, tariff: &str) -> PyResult<String> {
    let tariff = from_json(tariff)?;
    let fees = guard(|| Ok(cannery_network::reprice(usage, tariff)))?;
    fees.map(|it| it.to_string()).map_err(|error| UsageError::new_err(error.to_string()))
}

#[pyfunction]
pub fn idle_costs(account: &str, tariff: &str) -> PyResult<(u128, u128, u128)> {
    let account: Account = from_json(&from_json::<String>(account)?)?;
    let fees = from_json::<Tariff>(tariff)?.fees();
    let [memory, compute] = account.daily_rent(&fees);
    Ok((memory.0, compute.0, account.freezing_threshold(&fees).0))
}
