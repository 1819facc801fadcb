//! A key that signs requests.

use std::sync::Arc;

use ic_agent::identity::{AnonymousIdentity, BasicIdentity, Prime256v1Identity, Secp256k1Identity};
use pyo3::prelude::*;

use crate::errors::UsageError;

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Identity(pub Arc<dyn ic_agent::Identity>);

#[pymethods]
impl Identity {
    #[new]
    fn new(pem: Option<&[u8]>) -> PyResult<Self> {
        let Some(pem) = pem else { return Ok(Self(Arc::new(AnonymousIdentity))) };
        let ed25519 = || BasicIdentity::from_pem(pem).map(|it| Self(Arc::new(it)));
        (Secp256k1Identity::from_pem(pem).map(|it| Self(Arc::new(it))))
            .or_else(|_| Prime256v1Identity::from_pem(pem).map(|it| Self(Arc::new(it))))
            .or_else(|_| ed25519())
            .map_err(|_| {
                UsageError::new_err(
                    "It is not an unencrypted Ed25519, secp256k1 or P-256 key in PEM.",
                )
            })
    }

    fn principal(&self) -> PyResult<Vec<u8>> {
        self.0.sender().map(|sender| sender.as_slice().to_vec()).map_err(UsageError::new_err)
    }
}

#[pyfunction]
pub fn verify_canister_signature(
    message: &[u8],
    signature: &[u8],
    public_key: &[u8],
    root_key: &[u8],
) -> Option<String> {
    cannery_certify::verify_canister_signature(message, signature, public_key, root_key).err()
}
