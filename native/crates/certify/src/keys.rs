//! The keys with which a subnet signs certificates, and one of its nodes signs query responses.

use blst::min_sig::SecretKey;
use cannery_protocol::{Answer, Principal, RequestId, Time};
use ic_certification::{Certificate, Delegation};
use ic_transport_types::{NodeSignature, QueryResponse, RejectResponse, ReplyResponse};

use crate::senders::ED25519_DER;
use crate::tree::{Hashed, Path, Tree};

pub(crate) const BLS_DER: &[u8] =
    b"\x30\x81\x82\x30\x1d\x06\x0d\x2b\x06\x01\x04\x01\x82\xdc\x7c\x05\x03\x01\
    \x02\x01\x06\x0c\x2b\x06\x01\x04\x01\x82\xdc\x7c\x05\x03\x02\x01\x03\x61\x00";
const BLS_SUITE: &[u8] = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_";

/// One BLS key. A signature by it is no different from one that a subnet's nodes make together.
pub struct SubnetKey {
    secret: SecretKey,
    pub public_der: Vec<u8>,
}

impl SubnetKey {
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let secret = SecretKey::key_gen(seed, &[]).expect("32 bytes are enough");
        Self { public_der: [BLS_DER, &secret.sk_to_pk().compress()].concat(), secret }
    }

    /// Any subnet but the root gives its id and the root's certificate for it.
    pub fn sign(&self, tree: Tree, delegation: Option<(Principal, Vec<u8>)>) -> Signed {
        let tree = tree.hashed();
        let message = [b"\x0dic-state-root".as_slice(), &tree.digest].concat();
        let signature = self.secret.sign(&message, BLS_SUITE, &[]).compress().to_vec();
        let delegation = delegation
            .map(|(id, certificate)| Delegation { subnet_id: id.as_slice().into(), certificate });
        Signed { tree, signature, delegation }
    }
}

/// One signature, from which any number of certificates can be made.
pub struct Signed {
    tree: Hashed,
    signature: Vec<u8>,
    delegation: Option<Delegation>,
}

impl Signed {
    /// In CBOR.
    pub fn certificate(&self, paths: &[Path]) -> Vec<u8> {
        let (signature, delegation) = (self.signature.clone(), self.delegation.clone());
        crate::cbor(&Certificate { tree: self.tree.witness(paths), signature, delegation })
    }
}

pub struct NodeKey {
    secret: ed25519_consensus::SigningKey,
    pub public_der: Vec<u8>,
    pub id: Principal,
}

impl NodeKey {
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let secret = ed25519_consensus::SigningKey::from(*seed);
        let public_der = [ED25519_DER, secret.verification_key().as_bytes()].concat();
        Self { secret, id: Principal::self_authenticating(&public_der), public_der }
    }

    /// The body of the response to a query.
    pub fn sign_answer(&self, request: RequestId, answer: Answer, now: Time) -> Vec<u8> {
        let mut response = match answer {
            Ok(reply) => QueryResponse::Replied {
                reply: ReplyResponse { arg: reply.to_vec() },
                signatures: vec![],
            },
            Err(reject) => QueryResponse::Rejected {
                reject: RejectResponse {
                    reject_code: (reject.code() as u64).try_into().expect("no query times out"),
                    error_code: Some(reject.error.to_string()),
                    reject_message: reject.message,
                },
                signatures: vec![],
            },
        };
        let signable = response.signable(ic_transport_types::RequestId::new(&request), now.0);
        let signature = self.secret.sign(&signable).to_bytes().to_vec();
        let (QueryResponse::Replied { signatures, .. }
        | QueryResponse::Rejected { signatures, .. }) = &mut response;
        signatures.push(NodeSignature { timestamp: now.0, signature, identity: self.id });
        crate::cbor(&response)
    }
}
