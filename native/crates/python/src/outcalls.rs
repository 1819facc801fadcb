//! Outcalls on their way to Python, and what the nodes fetched on its way back.

use std::sync::Arc;

use cannery_network::Mock;
use cannery_protocol::RejectCode;
use cannery_subnet::{Fetch, HttpResponse, Outcall};
use pyo3::prelude::*;

use crate::errors::UsageError;
use crate::modules::call_back;

/// Its id, canister, method, URL, headers, body, limit on the response, and nodes.
pub type Fields = (u64, Vec<u8>, String, String, Vec<(String, String)>, Vec<u8>, Option<u64>, u32);

#[derive(FromPyObject)]
pub enum Got {
    Response(u64, Vec<(String, String)>, Vec<u8>),
    Failure(u8, String),
}

pub fn fields(outcall: &Outcall) -> Fields {
    let Outcall { id, canister, method, url, headers, body, max_response_bytes, nodes } = outcall;
    let (canister, body) = (canister.as_slice().into(), body.to_vec());
    (*id, canister, method.clone(), url.clone(), headers.clone(), body, *max_response_bytes, *nodes)
}

pub fn fetches(got: Vec<Got>) -> PyResult<Vec<Fetch>> {
    let fetch = |got| match got {
        Got::Response(status, headers, body) => {
            Ok(Ok(HttpResponse { status, headers, body: body.into() }))
        }
        Got::Failure(code, message) => {
            let unknown = || UsageError::new_err(format!("A reject code is 1 to 6, not {code}."));
            Ok(Err(RejectCode::from_number(code).ok_or_else(unknown)?.reject(message)))
        }
    };
    got.into_iter().map(fetch).collect()
}

pub fn mock(handler: Py<PyAny>) -> Mock {
    Arc::new(move |outcall| {
        call_back(|py| fetches(handler.call1(py, (fields(outcall),))?.extract(py)?))
    })
}

/// A search cannot stop to have an outcall answered.
pub fn no_mock() -> Mock {
    Arc::new(|Outcall { canister, url, .. }| {
        let why =
            format!("Canister {canister} asks for {url:?}. Answer it with net.mock_http(handler).");
        call_back(|_| Err(UsageError::new_err(why)))
    })
}
