//! The signature schemes that users sign with, told apart by their DER-encoded public keys.

use cannery_protocol::Principal;
use ed25519_consensus::{VerificationKeyBytes, batch};
use k256::ecdsa::signature::Verifier;
use k256::pkcs8::{DecodePublicKey, ObjectIdentifier, SubjectPublicKeyInfoRef};

use crate::envelope::Refusal;
use crate::keys::BLS_DER;
use crate::webauthn;

pub const ED25519_DER: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const WEBAUTHN: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.56387.1.1");
const CANISTER: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.56387.1.2");

pub fn verify(
    key: &[u8],
    message: &[u8],
    signature: &[u8],
    root_key: &[u8],
) -> Result<(), Refusal> {
    let invalid = |why: String| Refusal::bad(format!("Invalid signature: {why}."));
    let valid = if let Some(key) = key.strip_prefix(ED25519_DER) {
        is_ed25519(key, message, signature)
    } else if let Ok(key) = k256::ecdsa::VerifyingKey::from_public_key_der(key) {
        k256::ecdsa::Signature::from_slice(signature)
            .and_then(|it| key.verify(message, &it))
            .is_ok()
    } else if let Ok(key) = p256::ecdsa::VerifyingKey::from_public_key_der(key) {
        p256::ecdsa::Signature::from_slice(signature)
            .and_then(|it| key.verify(message, &it))
            .is_ok()
    } else if let Some(cose) = unwrap_key(key, WEBAUTHN) {
        return webauthn::verify(cose, message, signature).map_err(|why| invalid(why.into()));
    } else if signing_canister(key).is_some() {
        return verify_canister_signature(message, signature, key, root_key).map_err(invalid);
    } else {
        return Err(Refusal::bad(
            "Unsupported public key. A sender's is Ed25519, secp256k1, P-256, WebAuthn's or a \
             canister's.",
        ));
    };
    if valid { Ok(()) } else { Err(Refusal::bad("Invalid signature.")) }
}

pub fn is_ed25519(key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    ed25519_consensus::VerificationKey::try_from(key)
        .and_then(|key| key.verify(&signature.try_into()?, message))
        .is_ok()
}

/// Ed25519 signatures to be checked together. By the rules of ZIP 215, which are the IC's, they
/// pass together just when each would alone.
#[derive(Default)]
pub struct Batch(Vec<batch::Item>);

impl Batch {
    /// `None` for another scheme.
    pub fn add(&mut self, key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
        let key = VerificationKeyBytes::try_from(key.strip_prefix(ED25519_DER)?).ok()?;
        self.0.push((key, signature.try_into().ok()?, message).into());
        Some(())
    }

    pub fn passes(self) -> bool {
        if self.0.len() < 2 {
            return self.0.into_iter().all(|item| item.verify_single().is_ok());
        }
        let mut verifier = batch::Verifier::new();
        self.0.into_iter().for_each(|item| verifier.queue(item));
        verifier.verify(rand_core::OsRng).is_ok()
    }
}

/// Both keys are in DER.
pub fn verify_canister_signature(
    message: &[u8],
    signature: &[u8],
    key: &[u8],
    root_key: &[u8],
) -> Result<(), String> {
    let root_key = root_key.strip_prefix(BLS_DER).ok_or("the root key is not one of BLS in DER")?;
    signing_canister(key).ok_or("the public key is not a canister's")?;
    ic_signature_verification::verify_canister_sig(message, signature, key, root_key)
}

pub fn signing_canister(key: &[u8]) -> Option<Principal> {
    let (length, id_and_seed) = unwrap_key(key, CANISTER)?.split_first()?;
    Principal::try_from_slice(id_and_seed.get(..usize::from(*length))?).ok()
}

fn unwrap_key(der: &[u8], scheme: ObjectIdentifier) -> Option<&[u8]> {
    let info = SubjectPublicKeyInfoRef::try_from(der).ok()?;
    info.subject_public_key.as_bytes().filter(|_| info.algorithm.oid == scheme)
}
