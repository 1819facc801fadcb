//! What lets a client trust a subnet, and a subnet its clients: keys, certificates and envelopes.

mod envelope;
mod keys;
mod senders;
mod tree;
mod webauthn;

pub use envelope::{Content, Envelope, Refusal};
pub use keys::{NodeKey, Signed, SubnetKey};
pub use senders::verify_canister_signature;
pub use tree::{Path, Tree};

/// Every body on the IC's HTTP API is CBOR that begins with the tag saying so.
pub fn cbor(value: &impl serde::Serialize) -> Vec<u8> {
    let mut serializer = serde_cbor::Serializer::new(Vec::new());
    let written = serializer.self_describe().and_then(|()| value.serialize(&mut serializer));
    written.expect("a Vec takes every write");
    serializer.into_inner()
}
