//! Signatures by passkeys, which sign a page's account of a challenge and not the message itself.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p256::ecdsa::signature::Verifier;
use rsa::{BigUint, Pkcs1v15Sign, RsaPublicKey};
use serde::Deserialize;
use serde_bytes::ByteBuf;
use serde_cbor::Value;
use sha2::{Digest, Sha256};

use crate::senders::is_ed25519;

/// COSE's label for a key's algorithm, and its numbers for those.
const ALGORITHM: i64 = 3;
const ES256: i128 = -7;
const EDDSA: i128 = -8;
const RS256: i128 = -257;
const RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;

#[derive(Deserialize)]
struct Assertion {
    authenticator_data: ByteBuf,
    client_data_json: ByteBuf,
    signature: ByteBuf,
}

#[derive(Deserialize)]
struct ClientData {
    challenge: String,
}

pub fn verify(cose: &[u8], message: &[u8], signature: &[u8]) -> Result<(), &'static str> {
    let Assertion { authenticator_data, client_data_json, signature } =
        serde_cbor::from_slice(signature).map_err(|_| "it is not a WebAuthn assertion")?;
    let ClientData { challenge } =
        serde_json::from_slice(&client_data_json).map_err(|_| "it names no challenge")?;
    if challenge != URL_SAFE_NO_PAD.encode(message) {
        return Err("its challenge is another message");
    }
    let signed = [authenticator_data.as_slice(), &Sha256::digest(&client_data_json)].concat();
    match is_valid(cose, &signed, &signature) {
        Some(true) => Ok(()),
        Some(false) => Err("the key did not sign it"),
        None => Err("the COSE key is none of P-256, Ed25519 and RSA"),
    }
}

/// `None` if the key is of no use.
fn is_valid(cose: &[u8], signed: &[u8], signature: &[u8]) -> Option<bool> {
    let fields: BTreeMap<i64, Value> = serde_cbor::from_slice(cose).ok()?;
    let bytes = |label| match fields.get(&label)? {
        Value::Bytes(bytes) => Some(bytes.as_slice()),
        _ => None,
    };
    Some(match fields.get(&ALGORITHM)? {
        Value::Integer(ES256) => {
            let point = [&[4], bytes(-2)?, bytes(-3)?].concat();
            let key = p256::ecdsa::VerifyingKey::from_sec1_bytes(&point).ok()?;
            p256::ecdsa::Signature::from_der(signature)
                .and_then(|it| key.verify(signed, &it))
                .is_ok()
        }
        Value::Integer(EDDSA) => is_ed25519(bytes(-2)?, signed, signature),
        Value::Integer(RS256) => {
            let [modulus, exponent] = [bytes(-1)?, bytes(-2)?].map(BigUint::from_bytes_be);
            RSA_BITS.contains(&modulus.bits()).then_some(())?;
            let key = RsaPublicKey::new_with_max_size(modulus, exponent, *RSA_BITS.end()).ok()?;
            key.verify(Pkcs1v15Sign::new::<Sha256>(), &Sha256::digest(signed), signature).is_ok()
        }
        _ => return None,
    })
}
