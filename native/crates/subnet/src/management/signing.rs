//! The methods of the chain keys.

use cannery_keys::{Key, Path, Scheme, TransportKey};
use cannery_protocol::{
    Blob, Cycles, ErrorCode, Fee, Fees, Principal, Reject, SubnetKind, Usage, canister_id,
};
use ic_management_canister_types::*;
use serde::{Deserialize, Serialize};

use super::operation::Operation;
use super::{Command, Reply, encode, reply};
use crate::call::Origin;
use crate::scope::Scope;
use crate::state::State;

const MAX_PATH_STEPS: usize = 255;
const MAX_QUEUED: usize = 100;
const HASH_BYTES: usize = 32;

/// It is made at once, and handed over in the next round.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signed {
    key: String,
    origin: Origin,
    reply: Blob,
    pub refund: Cycles,
}

impl Command {
    /// The key that it needs, and whether it needs the secret part.
    pub fn key(&self) -> Option<(Key<'_>, bool)> {
        fn ecdsa(EcdsaKeyId { curve, name }: &EcdsaKeyId) -> Key<'_> {
            let is_k1 = *curve == EcdsaCurve::Secp256k1;
            Key { scheme: if is_k1 { Scheme::Ecdsa } else { Scheme::EcdsaP256 }, name }
        }
        fn schnorr(SchnorrKeyId { algorithm, name }: &SchnorrKeyId) -> Key<'_> {
            let is_ed = *algorithm == SchnorrAlgorithm::Ed25519;
            Key { scheme: if is_ed { Scheme::Ed25519 } else { Scheme::Bip340 }, name }
        }
        fn vetkd(id: &VetKDKeyId) -> Key<'_> {
            Key { scheme: Scheme::VetKd, name: &id.name }
        }
        Some(match self {
            Self::EcdsaKey(it) => (ecdsa(&it.key_id), false),
            Self::EcdsaSign(it) => (ecdsa(&it.key_id), true),
            Self::SchnorrKey(it) => (schnorr(&it.key_id), false),
            Self::SchnorrSign(it) => (schnorr(&it.key_id), true),
            Self::VetKdKey(it) => (vetkd(&it.key_id), false),
            Self::VetKdDerive(it) => (vetkd(&it.key_id), true),
            _ => return None,
        })
    }

    /// What the replica's own types refuse to decode.
    pub(super) fn check_key_arguments(&self) -> Result<(), String> {
        let steps = match self {
            Self::EcdsaSign(it) if it.message_hash.len() != HASH_BYTES => {
                let length = it.message_hash.len();
                return Err(format!("invalid length {length}, expected an array of length 32"));
            }
            Self::EcdsaKey(it) => it.derivation_path.len(),
            Self::EcdsaSign(it) => it.derivation_path.len(),
            Self::SchnorrKey(it) => it.derivation_path.len(),
            Self::SchnorrSign(it) => it.derivation_path.len(),
            _ => 0,
        };
        match steps {
            0..=MAX_PATH_STEPS => Ok(()),
            _ => Err(format!("The number of elements exceeds maximum allowed {MAX_PATH_STEPS}")),
        }
    }

    /// Why no subnet can serve it, if it asks for a key that none has.
    pub(super) fn missing_key(&self) -> Option<String> {
        let (key, is_secret) = self.key().filter(|(key, _)| !key.exists())?;
        let keys = Key::all().map(|key| key.to_string()).collect::<Vec<_>>().join(", ");
        let (disabled, enabled) = if is_secret { (" or disabled", " enabled") } else { ("", "") };
        let text = format!(
            "Requested unknown{disabled} threshold key: {key}, existing{enabled} keys: [{keys}]"
        );
        Some(format!("ChainKeyError({text:?})"))
    }
}

impl State {
    /// As on mainnet, a fiduciary subnet holds the keys. With none, every subnet does.
    pub(crate) fn key_holder(&self) -> Option<usize> {
        self.spec.peers.iter().position(|peer| peer.kind == SubnetKind::Fiduciary)
    }

    pub(super) fn use_key(&mut self, command: &Command, op: &mut Operation) -> Reply {
        let (key, is_secret) = command.key().expect("it is one of the keys' methods");
        if !is_secret {
            return public_key(command, key, op.caller());
        }
        let entropy =
            [&self.spec.seed[..], &cannery_protocol::encoding::encode(&op.call.origin.cause)];
        let signature = sign(command, key, op.caller(), &entropy.concat())?;
        let fee = Fees::signature(key.name).filter(|_| !self.is_on_nns(op.caller()));
        let (fee, key) = (fee.unwrap_or_default(), key.to_string());
        op.require_payment(fee)?;
        if self.management.signed.iter().filter(|it| it.key == key).count() >= MAX_QUEUED {
            let method = &op.call.method;
            return Err(refusal(format!(
                "{method} request failed: request queue for key {key} is full."
            )));
        }
        self.collect(Usage::Fixed(Fee::Signature, fee), op);
        let (origin, refund) = (op.call.origin.clone(), op.cycles);
        self.management.signed.push_back(Signed { key, origin, reply: signature.into(), refund });
        Ok(None)
    }

    pub(crate) fn hand_over_signatures(&mut self, scope: &mut Scope) {
        for Signed { origin, reply, refund, .. } in self.management.signed.drain(..) {
            scope.answer(&origin, Ok(reply), refund);
        }
    }

    fn is_on_nns(&self, caller: Principal) -> bool {
        let nns = self.spec.home_of(canister_id(0));
        nns.is_some_and(|nns| self.spec.peers[nns].kind == SubnetKind::System)
            && self.route(caller) == nns
    }
}

fn refusal(text: impl Into<String>) -> Reject {
    ErrorCode::CanisterRejectedMessage.reject(text)
}

fn public_key(command: &Command, key: Key, caller: Principal) -> Reply {
    let (owner, steps) = match command {
        Command::EcdsaKey(it) => (it.canister_id, &it.derivation_path),
        Command::SchnorrKey(it) => (it.canister_id, &it.derivation_path),
        Command::VetKdKey(it) => {
            let public_key =
                key.verification_key(it.canister_id.unwrap_or(caller).as_slice(), &it.context);
            return reply(VetKDPublicKeyResult { public_key: public_key.into() });
        }
        _ => unreachable!("the others need the secret"),
    };
    let (public_key, code) =
        key.public_key(Path { canister: owner.unwrap_or(caller).as_slice(), steps });
    // Schnorr's result is the same record.
    reply(EcdsaPublicKeyResult { public_key, chain_code: code.into() })
}

fn sign(command: &Command, key: Key, caller: Principal, entropy: &[u8]) -> Result<Vec<u8>, Reject> {
    let canister = caller.as_slice();
    let signature = match command {
        Command::EcdsaSign(it) => {
            key.sign(Path { canister, steps: &it.derivation_path }, &it.message_hash)
        }
        Command::SchnorrSign(it) => {
            let path = Path { canister, steps: &it.derivation_path };
            match &it.aux {
                None => key.sign(path, &it.message),
                Some(_) if key.scheme == Scheme::Ed25519 => {
                    return Err(refusal("Schnorr algorithm Ed25519 does not support aux input"));
                }
                Some(SchnorrAux::Bip341(aux)) => key
                    .sign_for_taproot(path, &it.message, &aux.merkle_root_hash)
                    .ok_or_else(|| refusal("Invalid aux field for Bip340Secp256k1"))?,
            }
        }
        Command::VetKdDerive(it) => {
            let transport = TransportKey::parse(&it.transport_public_key)
                .ok_or_else(|| refusal("The provided transport public key is invalid."))?;
            let encrypted_key =
                key.encrypted_key((canister, &it.context), &it.input, &transport, entropy);
            return Ok(encode(VetKDDeriveKeyResult { encrypted_key }));
        }
        _ => unreachable!("the others need no secret"),
    };
    Ok(encode(SignWithEcdsaResult { signature: signature.into() }))
}
