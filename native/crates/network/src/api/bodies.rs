//! The CBOR of responses.

use cannery_certify::cbor;
use cannery_protocol::Reject;
use cannery_subnet::State;
use serde::Serialize;
use serde_bytes::Bytes;

pub fn certified(status: Option<&str>, certificate: &[u8]) -> Vec<u8> {
    #[derive(Serialize)]
    struct Certified<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'a str>,
        certificate: &'a Bytes,
    }
    cbor(&Certified { status, certificate: Bytes::new(certificate) })
}

pub fn turned_away(reject: Reject, is_sync: bool) -> Vec<u8> {
    #[derive(Serialize)]
    struct TurnedAway {
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        reject_code: u8,
        error_code: String,
        reject_message: String,
    }
    cbor(&TurnedAway {
        status: is_sync.then_some("non_replicated_rejection"),
        reject_code: reject.code() as u8,
        error_code: reject.error.to_string(),
        reject_message: reject.message,
    })
}

pub fn status(state: &State) -> Vec<u8> {
    #[derive(Serialize)]
    struct Status<'a> {
        root_key: &'a Bytes,
        impl_version: &'a str,
        replica_health_status: &'a str,
        certified_height: u64,
    }
    cbor(&Status {
        root_key: Bytes::new(&state.spec().root_key),
        impl_version: concat!("cannery ", env!("CARGO_PKG_VERSION")),
        replica_health_status: "healthy",
        certified_height: state.height(),
    })
}
