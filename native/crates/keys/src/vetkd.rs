//! Verifiably encrypted key derivation: a BLS signature on an input, encrypted for its asker.

use ic_bls12_381::hash_to_curve::{ExpandMsgXmd, HashToCurve, HashToField};
use ic_bls12_381::{G1Affine, G1Projective, G2Affine, Scalar};
use sha2::Sha256;

use crate::Key;

type Expander = ExpandMsgXmd<Sha256>;

const MASTER: &str = "ic-crypto-vetkd-test-utils-generate-test-key";
const CANISTER: &str = "ic-vetkd-bls12-381-g2-canister-id";
const CONTEXT: &str = "ic-vetkd-bls12-381-g2-context";
const SIGNATURE: &[u8] = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_AUG_";

pub struct TransportKey(G1Affine);

impl TransportKey {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Option::from(G1Affine::from_compressed(bytes.try_into().ok()?)).map(Self)
    }
}

impl Key<'_> {
    pub fn verification_key(self, canister: &[u8], context: &[u8]) -> [u8; 96] {
        in_g2(self.secret(canister, context))
    }

    /// `entropy` blinds it, and should differ from one call to the next.
    pub fn encrypted_key(
        self,
        (canister, context): (&[u8], &[u8]),
        input: &[u8],
        TransportKey(transport): &TransportKey,
        entropy: &[u8],
    ) -> Vec<u8> {
        let secret = self.secret(canister, context);
        let message = [&in_g2(secret), input].concat();
        let key =
            <G1Projective as HashToCurve<Expander>>::hash_to_curve(message, SIGNATURE) * secret;
        let blind = scalar(entropy, "cannery-vetkd-blinding");
        let in_g1 = |point: G1Projective| G1Affine::from(point).to_compressed();
        [&in_g1(G1Affine::generator() * blind)[..], &in_g2(blind), &in_g1(transport * blind + key)]
            .concat()
    }

    fn secret(self, canister: &[u8], context: &[u8]) -> Scalar {
        let of_canister = child(scalar(self.name.as_bytes(), MASTER), canister, CANISTER);
        if context.is_empty() { of_canister } else { child(of_canister, context, CONTEXT) }
    }
}

/// Its offset follows from the parent's public key, so anyone can derive its own public key.
fn child(parent: Scalar, label: &[u8], domain: &str) -> Scalar {
    let framed = |bytes: &[u8]| [&(bytes.len() as u64).to_be_bytes(), bytes].concat();
    parent + scalar(&[framed(&in_g2(parent)), framed(label)].concat(), domain)
}

fn in_g2(scalar: Scalar) -> [u8; 96] {
    G2Affine::from(G2Affine::generator() * scalar).to_compressed()
}

fn scalar(bytes: &[u8], domain: &str) -> Scalar {
    let mut output = [Scalar::zero()];
    Scalar::hash_to_field::<Expander>(bytes, domain.as_bytes(), &mut output);
    output[0]
}
