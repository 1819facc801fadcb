//! The signature schemes that users sign with, told apart by their DER-encoded public keys.

use k256::ecdsa::signature::Verifier;
use k256::pkcs8::DecodePublicKey;

use crate::envelope::Refusal;

pub const ED25519_DER: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

pub fn verify(key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), Refusal> {
    let valid = if let Some(key) = key.strip_prefix(ED25519_DER) {
        ed25519_consensus::VerificationKey::try_from(key)
            .and_then(|key| key.verify(&signature.try_into()?, message))
            .is_ok()
    } else if let Ok(key) = k256::ecdsa::VerifyingKey::from_public_key_der(key) {
        k256::ecdsa::Signature::from_slice(signature)
            .and_then(|it| key.verify(message, &it))
            .is_ok()
    } else if let Ok(key) = p256::ecdsa::VerifyingKey::from_public_key_der(key) {
        p256::ecdsa::Signature::from_slice(signature)
            .and_then(|it| key.verify(message, &it))
            .is_ok()
    } else {
        return Err(Refusal::bad(
            "Unsupported public key. Cannery verifies Ed25519, secp256k1 and P-256 senders; it \
             lacks WebAuthn and canister signatures.",
        ));
    };
    if valid { Ok(()) } else { Err(Refusal::bad("Invalid signature.")) }
}
