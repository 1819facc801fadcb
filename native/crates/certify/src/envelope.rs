//! Requests as they arrive over HTTP: decoded, named by their hash, and authenticated.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use cannery_protocol::{MAX_INGRESS_TTL, Principal, RequestId, SenderInfo, Time};
use ic_transport_types::to_request_id;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::senders;
use crate::tree::Path;

const CLOCK_DRIFT: Duration = Duration::from_secs(30);
const MAX_NONCE: usize = 32;
const MAX_DELEGATIONS: usize = 20;
const MAX_TARGETS: usize = 1_000;
const MAX_PATHS: usize = 1_000;
const MAX_LABELS: usize = 127;

/// Of a key, a message and a signature.
type Verify<'a> = &'a mut dyn FnMut(&[u8], &[u8], &[u8]) -> Result<(), Refusal>;

/// A request turned away at the door, with an HTTP status.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    pub status: u16,
    pub reason: String,
}

impl Refusal {
    pub fn new(status: u16, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
    }

    pub fn bad(reason: impl Into<String>) -> Self {
        Self::new(400, reason)
    }
}

/// An authentic request that has not expired.
pub struct Envelope {
    pub id: RequestId,
    pub sender: Principal,
    pub expiry: Time,
    pub info: Option<Arc<SenderInfo>>,
    /// The only canisters that its delegations are good for, if they name any.
    targets: Option<BTreeSet<Principal>>,
}

pub enum Content {
    Call { canister: Principal, method: String, arg: Vec<u8> },
    Query { canister: Principal, method: String, arg: Vec<u8> },
    ReadState { paths: Vec<Path> },
}

#[derive(Deserialize)]
struct Wire {
    content: WireContent,
    sender_pubkey: Option<ByteBuf>,
    sender_sig: Option<ByteBuf>,
    sender_delegation: Option<Vec<SignedDelegation>>,
}

/// The request id is the hash of exactly the fields that are present.
#[derive(Deserialize, Serialize)]
struct WireContent {
    request_type: String,
    sender: ByteBuf,
    ingress_expiry: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    nonce: Option<ByteBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    canister_id: Option<ByteBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arg: Option<ByteBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paths: Option<Vec<Vec<ByteBuf>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sender_info: Option<SignedInfo>,
}

#[derive(Deserialize, Serialize)]
struct SignedInfo {
    info: ByteBuf,
    signer: ByteBuf,
    sig: ByteBuf,
}

#[derive(Deserialize)]
struct SignedDelegation {
    delegation: Delegation,
    signature: ByteBuf,
}

#[derive(Deserialize, Serialize)]
struct Delegation {
    pubkey: ByteBuf,
    expiration: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    targets: Option<Vec<ByteBuf>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permissions: Option<String>,
}

fn require(condition: bool, reason: impl FnOnce() -> String) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(Refusal::bad(reason())) }
}

fn principal(bytes: &[u8], field: &str) -> Result<Principal, Refusal> {
    Principal::try_from_slice(bytes)
        .map_err(|_| Refusal::bad(format!("`{field}` is no principal.")))
}

fn hash(value: &impl Serialize) -> RequestId {
    *to_request_id(value).expect("it holds only texts, numbers, blobs and lists")
}

impl Envelope {
    pub fn open(body: &[u8], now: Time, root_key: &[u8]) -> Result<(Self, Content), Refusal> {
        Self::open_with(body, now, &mut |key, message, signature| {
            senders::verify(key, message, signature, root_key)
        })
    }

    /// Opens those that are valid and have only Ed25519 signatures, at about half the cost of each
    /// alone. Of the others it says nothing, and of all, if one signature is forged.
    pub fn open_together<'a>(
        bodies: impl Iterator<Item = Option<&'a [u8]>>,
        now: Time,
    ) -> Vec<Option<(Self, Content)>> {
        let mut batch = senders::Batch::default();
        let verify = &mut |key: &[u8], message: &[u8], signature: &[u8]| {
            batch.add(key, message, signature).ok_or_else(|| Refusal::bad(""))
        };
        let mut opened: Vec<_> =
            bodies.map(|body| Self::open_with(body?, now, verify).ok()).collect();
        if !batch.passes() {
            opened.fill_with(|| None);
        }
        opened
    }

    fn open_with(body: &[u8], now: Time, verify: Verify) -> Result<(Self, Content), Refusal> {
        let wire: Wire = serde_cbor::from_slice(body)
            .map_err(|error| Refusal::bad(format!("The body is not a CBOR envelope: {error}.")))?;
        let (id, expiry) = (hash(&wire.content), Time(wire.content.ingress_expiry));
        let sender = principal(&wire.content.sender, "sender")?;
        let is_call = wire.content.request_type == "call";
        if is_call || sender != Principal::anonymous() {
            let latest = now + MAX_INGRESS_TTL + CLOCK_DRIFT;
            require((now..=latest).contains(&expiry), || {
                format!(
                    "Invalid request expiry: Specified ingress_expiry not within expected range: \
                     Minimum allowed expiry: {}, Maximum allowed expiry: {}, Provided expiry: {}",
                    now.0, latest.0, expiry.0
                )
            })?;
        }
        let targets = wire.authenticate(sender, &id, is_call, now, verify)?;
        let envelope = Self { id, sender, expiry, info: wire.sender_info(verify)?, targets };
        let content = wire.content.into_content()?;
        if let Content::Call { canister, .. } | Content::Query { canister, .. } = content {
            envelope.check_target(canister)?;
        }
        Ok((envelope, content))
    }

    pub fn check_target(&self, canister: Principal) -> Result<(), Refusal> {
        match &self.targets {
            Some(targets) if !targets.contains(&canister) => Err(Refusal::new(
                403,
                format!("Canister '{canister}' is not one of the delegation targets."),
            )),
            _ => Ok(()),
        }
    }
}

impl Wire {
    /// Follows the chain from the sender's key to the signature, and returns its targets.
    fn authenticate(
        &self,
        sender: Principal,
        id: &RequestId,
        is_call: bool,
        now: Time,
        verify: Verify,
    ) -> Result<Option<BTreeSet<Principal>>, Refusal> {
        let chain = self.sender_delegation.as_deref().unwrap_or_default();
        let (mut key, signature) = match (&self.sender_pubkey, &self.sender_sig) {
            (None, None) if sender == Principal::anonymous() && chain.is_empty() => {
                return Ok(None);
            }
            (Some(key), Some(signature)) => (key, signature),
            _ => return Err(Refusal::bad(format!("Missing signature from user: {sender}"))),
        };
        require(sender == Principal::self_authenticating(key), || {
            format!("The user id {sender} does not match the public key.")
        })?;
        require(chain.len() <= MAX_DELEGATIONS, || {
            format!("A chain has at most {MAX_DELEGATIONS} delegations.")
        })?;

        let (mut targets, mut seen) = (None::<BTreeSet<Principal>>, BTreeSet::from([key]));
        for SignedDelegation { delegation, signature } in chain {
            require(delegation.expiration >= now.0, || "A delegation has expired.".into())?;
            require(seen.insert(&delegation.pubkey), || "The delegations form a cycle.".into())?;
            let permitted = match delegation.permissions.as_deref() {
                None | Some("all") => true,
                Some(permissions) => permissions == "queries" && !is_call,
            };
            require(permitted, || "A delegation does not permit this kind of request.".into())?;
            if let Some(named) = &delegation.targets {
                require(named.len() <= MAX_TARGETS, || {
                    format!("A delegation has at most {MAX_TARGETS} targets.")
                })?;
                let named = named.iter().map(|target| principal(target, "targets"));
                let mut named = named.collect::<Result<BTreeSet<_>, _>>()?;
                named.retain(|it| targets.as_ref().is_none_or(|earlier| earlier.contains(it)));
                targets = Some(named);
            }
            let signed = [b"\x1aic-request-auth-delegation".as_slice(), &hash(delegation)].concat();
            verify(key, &signed, signature)?;
            key = &delegation.pubkey;
        }
        verify(key, &[b"\x0aic-request".as_slice(), id].concat(), signature)?;
        Ok(targets)
    }

    /// Only the canister whose signature the sender's key stands for can vouch for the sender.
    fn sender_info(&self, verify: Verify) -> Result<Option<Arc<SenderInfo>>, Refusal> {
        let Some(SignedInfo { info, signer, sig }) = &self.content.sender_info else {
            return Ok(None);
        };
        let key = self.sender_pubkey.as_ref().map_or(&[][..], |key| key);
        let signer = principal(signer, "signer")?;
        require(senders::signing_canister(key) == Some(signer), || {
            format!("`sender_info` needs a sender whose key is a signature of canister {signer}.")
        })?;
        verify(key, &[b"\x0eic-sender-info".as_slice(), info].concat(), sig)?;
        Ok(Some(Arc::new(SenderInfo { data: info.as_slice().into(), signer })))
    }
}

impl WireContent {
    fn into_content(self) -> Result<Content, Refusal> {
        let missing = |field| Refusal::bad(format!("The request has no `{field}`."));
        require(self.nonce.is_none_or(|nonce| nonce.len() <= MAX_NONCE), || {
            format!("A nonce has at most {MAX_NONCE} bytes.")
        })?;
        if self.request_type == "read_state" {
            let paths = self.paths.ok_or_else(|| missing("paths"))?;
            let fits = paths.len() <= MAX_PATHS && paths.iter().all(|it| it.len() <= MAX_LABELS);
            require(fits, || {
                format!("A request has at most {MAX_PATHS} paths of {MAX_LABELS} labels.")
            })?;
            let labels = |path: Vec<ByteBuf>| path.into_iter().map(ByteBuf::into_vec).collect();
            return Ok(Content::ReadState { paths: paths.into_iter().map(labels).collect() });
        }
        let canister =
            principal(&self.canister_id.ok_or_else(|| missing("canister_id"))?, "canister_id")?;
        let method = self.method_name.ok_or_else(|| missing("method_name"))?;
        let arg = self.arg.ok_or_else(|| missing("arg"))?.into_vec();
        match self.request_type.as_str() {
            "call" => Ok(Content::Call { canister, method, arg }),
            "query" => Ok(Content::Query { canister, method, arg }),
            _ => Err(Refusal::bad("`request_type` is none of call, query and read_state.")),
        }
    }
}
