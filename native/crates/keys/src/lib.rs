//! The chain keys that canisters sign with. On mainnet no node has one whole; here each is derived
//! from its name, as PocketIC's are, so libraries that know those can derive offline. They are no
//! secret.

mod vetkd;

use std::fmt;

pub use vetkd::TransportKey;

/// Mainnet has the last two. Local tools have long had the first.
pub const NAMES: [&str; 3] = ["dfx_test_key", "key_1", "test_key_1"];
const SEED: [u8; 32] = [42; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Ecdsa,
    /// Callers can ask for it, and no key has it.
    EcdsaP256,
    Bip340,
    Ed25519,
    VetKd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key<'a> {
    pub scheme: Scheme,
    pub name: &'a str,
}

/// Where a canister's key lies under the master key.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    pub canister: &'a [u8],
    pub steps: &'a [Vec<u8>],
}

impl Key<'_> {
    pub fn all() -> impl Iterator<Item = Key<'static>> {
        let schemes = [Scheme::Ecdsa, Scheme::Bip340, Scheme::Ed25519, Scheme::VetKd];
        schemes.into_iter().flat_map(|scheme| NAMES.map(|name| Key { scheme, name }))
    }

    pub fn exists(self) -> bool {
        Self::all().any(|key| key == self)
    }

    /// For ECDSA and Schnorr. Also returns the chain code.
    pub fn public_key(self, path: Path) -> (Vec<u8>, [u8; 32]) {
        if self.scheme == Scheme::Ed25519 {
            let (key, chain_code) = self.on_ed25519(path);
            return (key.public_key().serialize_raw().into(), chain_code);
        }
        let (key, chain_code) = self.on_secp256k1(path);
        (key.public_key().serialize_sec1(true), chain_code)
    }

    /// For ECDSA, whose message is a hash, and Schnorr.
    pub fn sign(self, path: Path, message: &[u8]) -> [u8; 64] {
        match self.scheme {
            Scheme::Ed25519 => self.on_ed25519(path).0.sign_message(message),
            Scheme::Bip340 => self.on_secp256k1(path).0.sign_message_with_bip340_no_rng(message),
            _ => self.on_secp256k1(path).0.sign_digest_with_ecdsa(message),
        }
    }

    /// BIP341. `None` if the root is neither empty nor a hash.
    pub fn sign_for_taproot(self, path: Path, message: &[u8], root: &[u8]) -> Option<[u8; 64]> {
        self.on_secp256k1(path).0.sign_message_with_bip341_no_rng(message, root).ok()
    }

    fn on_secp256k1(self, Path { canister, steps }: Path) -> (ic_secp256k1::PrivateKey, [u8; 32]) {
        use ic_secp256k1::{DerivationIndex, DerivationPath, PrivateKey};
        let by_name = DerivationPath::new(vec![DerivationIndex(self.name.into())]);
        let (master, _) = PrivateKey::generate_from_seed(&SEED).derive_subkey(&by_name);
        master.derive_subkey(&DerivationPath::from_canister_id_and_path(canister, steps))
    }

    fn on_ed25519(self, path: Path) -> (ic_ed25519::DerivedPrivateKey, [u8; 32]) {
        use ic_ed25519::{DerivationIndex, DerivationPath, PrivateKey};
        let by_name = DerivationPath::new(vec![DerivationIndex(self.name.into())]);
        let (master, _) = PrivateKey::generate_from_seed(&SEED).derive_subkey(&by_name);
        master.derive_subkey(&DerivationPath::from_canister_id_and_path(path.canister, path.steps))
    }
}

/// As the replica's rejects name it.
impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = match self.scheme {
            Scheme::Ecdsa => "ecdsa:Secp256k1",
            Scheme::EcdsaP256 => "ecdsa:Secp256r1",
            Scheme::Bip340 => "schnorr:Bip340Secp256k1",
            Scheme::Ed25519 => "schnorr:Ed25519",
            Scheme::VetKd => "vetkd:Bls12_381_G2",
        };
        write!(f, "{scheme}:{}", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn public_keys_are_those_that_libraries_derive_offline() {
        let canister = ic_secp256k1::CanisterId::from_slice(&[0, 0, 0, 0, 0, 0, 0, 9, 1, 1]);
        let steps = [b"wallet".to_vec(), Vec::new()];
        let path = Path { canister: canister.as_slice(), steps: &steps };
        let ours = |scheme| Key { scheme, name: "key_1" }.public_key(path);

        let id = ic_secp256k1::PocketIcMasterPublicKeyId::EcdsaKey1;
        let (key, chain_code) = ic_secp256k1::PublicKey::derive_pocketic_key(id, &canister, &steps);
        assert_eq!(ours(Scheme::Ecdsa), (key.serialize_sec1(true), chain_code));

        let id = ic_ed25519::PocketIcMasterPublicKeyId::Key1;
        let (key, chain_code) = ic_ed25519::PublicKey::derive_pocketic_key(id, &canister, &steps);
        assert_eq!(ours(Scheme::Ed25519), (key.serialize_raw().into(), chain_code));
    }
}
