//! The IC's HTTP API, as far as it is the same on every host: what a request asks for, and the
//! bodies that answer it. A host decides which state answers, and how a call gets into a block.

mod access;
mod bodies;

use std::sync::Arc;

use cannery_certify::{Content, Envelope, Path, Refusal};
use cannery_engine::Engine;
use cannery_protocol::{Ingress, MANAGEMENT, Principal, RequestId, Time};
use cannery_query::Queries;
use cannery_subnet::{Observer, Query, State, effective_canister};

pub use self::bodies::status;
use crate::genesis::Topology;
use crate::state_tree::{self, Subjects};

const CREATION: [&str; 2] = ["create_canister", "provisional_create_canister_with_cycles"];
pub const ACCEPTED: Response = Ok((202, Vec::new()));

/// An HTTP status and a body.
pub type Response = Result<(u16, Vec<u8>), Refusal>;

/// `cannery_emulator.link` has the same list. `Inspect`, `Describe` and `Checkpoint` are Cannery's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Status,
    Call,
    SyncCall,
    Query,
    ReadState,
    SubnetCall,
    SubnetQuery,
    SubnetReadState,
    Inspect,
    Describe,
    Checkpoint,
    ReadStateV3,
    SubnetReadStateV3,
}

/// What a request's URL names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Address {
    Canister(Principal),
    Subnet,
}

pub enum Request {
    Call(Ingress),
    Query(RequestId, Query),
    ReadState(Box<Envelope>, Vec<Path>),
}

/// A node of one subnet, at one moment.
pub struct Front<'a> {
    pub state: &'a State,
    pub topology: &'a Arc<Topology>,
    pub engine: &'a Engine,
    pub queries: &'a Queries,
    /// The clock that requests expire by, and that certificates show.
    pub now: Time,
}

impl Endpoint {
    pub fn from_code(code: u16) -> Option<Self> {
        use Endpoint::*;
        let of_canisters = [Status, Call, SyncCall, Query, ReadState];
        let others = [SubnetCall, SubnetQuery, SubnetReadState, Inspect, Describe, Checkpoint];
        of_canisters
            .into_iter()
            .chain(others)
            .chain([ReadStateV3, SubnetReadStateV3])
            .nth(code.into())
    }

    pub fn names_subnet(self) -> bool {
        matches!(
            self,
            Self::SubnetCall | Self::SubnetQuery | Self::SubnetReadState | Self::SubnetReadStateV3
        )
    }
}

impl Front<'_> {
    /// Authenticates a request, and checks that it has come to the right place. Its envelope may
    /// have been `opened` already.
    pub fn open(
        &self,
        endpoint: Endpoint,
        named: Principal,
        body: &[u8],
        opened: Option<(Envelope, Content)>,
    ) -> Result<(Address, Request), Refusal> {
        use Endpoint::*;
        let (spec, envelope_bytes) = (self.state.spec(), body.len() as u64);
        if envelope_bytes > spec.limits.ingress_bytes {
            let limit = spec.limits.ingress_bytes;
            return Err(Refusal::new(413, format!("A request may have at most {limit} bytes.")));
        }
        let address = self.address(endpoint, named)?;
        let (envelope, content) =
            opened.map_or_else(|| Envelope::open(body, self.now, &spec.root_key), Ok)?;
        let (Envelope { id, sender, expiry, .. }, sender_info) = (&envelope, envelope.info.clone());
        let request = match (endpoint, content) {
            (Call | SyncCall | SubnetCall, Content::Call { canister: receiver, method, arg }) => {
                check_address(address, receiver, &method, &arg)?;
                Request::Call(Ingress {
                    request_id: Some(*id),
                    sender: *sender,
                    sender_info,
                    receiver,
                    method: method.into(),
                    arg: arg.into(),
                    expiry: *expiry,
                    envelope_bytes,
                    address: Some(named),
                })
            }
            (Query | SubnetQuery, Content::Query { canister: receiver, method, arg }) => {
                check_address(address, receiver, &method, &arg)?;
                let query = self::Query {
                    sender: *sender,
                    sender_info,
                    receiver,
                    method: method.into(),
                    arg: arg.into(),
                    certificate: None,
                };
                Request::Query(*id, query)
            }
            (
                ReadState | SubnetReadState | ReadStateV3 | SubnetReadStateV3,
                Content::ReadState { paths },
            ) => Request::ReadState(envelope.into(), paths),
            _ => return Err(Refusal::bad("`request_type` does not match the endpoint.")),
        };
        Ok((address, request))
    }

    fn address(&self, endpoint: Endpoint, id: Principal) -> Result<Address, Refusal> {
        match endpoint.names_subnet() {
            true if id == self.state.spec().id => Ok(Address::Subnet),
            true => Err(Refusal::bad(format!("There is no subnet {id} here."))),
            // Tools that do not know a subnet's ranges create canisters through `aaaaa-aa`.
            false if self.state.route(id).is_some() || id == MANAGEMENT => {
                Ok(Address::Canister(id))
            }
            false => Err(Refusal::bad(format!("Canister {id} does not belong to any subnet."))),
        }
    }

    /// A request that is sent again gets the answer that it had, whatever has happened since.
    pub fn knows(&self, ingress: &Ingress) -> bool {
        ingress.request_id.is_some_and(|id| self.state.ingress(&id).is_some())
    }

    /// The body that turns a call away, if a node would.
    pub fn objection(&self, ingress: &Ingress, endpoint: Endpoint) -> Option<Vec<u8>> {
        let admit = || self.state.admit(ingress, self.engine, &mut drop).err();
        let reject = (!self.knows(ingress)).then(admit)??;
        Some(bodies::turned_away(reject, endpoint != Endpoint::Call))
    }

    pub fn is_answered(&self, id: &RequestId) -> bool {
        self.state.ingress(id).is_some_and(|record| record.status.is_final())
    }

    /// What each synchronous call gets: its certified answer, or word to poll for it.
    pub fn outcomes(&self, ids: &[RequestId]) -> Vec<Response> {
        let answered: Vec<_> = ids.iter().copied().filter(|id| self.is_answered(id)).collect();
        let certificates =
            state_tree::certify_requests(self.state, self.topology, self.now, &answered);
        let mut certified = answered.iter().zip(certificates).peekable();
        let outcome = |id| match certified.next_if(|(answered, _)| *answered == id) {
            Some((_, certificate)) => Ok((200, bodies::certified(Some("replied"), &certificate))),
            None => ACCEPTED,
        };
        ids.iter().map(outcome).collect()
    }

    /// Gives a query the certificate that it may ask for.
    pub fn equip(&self, query: Query) -> Query {
        let Self { state, topology, now, .. } = *self;
        Query {
            certificate: state_tree::data_certificate(state, topology, query.receiver, now),
            ..query
        }
    }

    pub fn query(&self, id: RequestId, query: Query, observer: &mut dyn Observer) -> Response {
        let Self { state, topology, engine, queries, now } = *self;
        let answer = queries.answer(state, engine, self.equip(query), observer, &mut || true);
        let key = &topology.keys[state.spec().index].node;
        Ok((200, key.sign_answer(id, answer.expect("nothing interrupts it"), now)))
    }

    pub fn authorize(
        &self,
        envelope: &Envelope,
        (endpoint, address): (Endpoint, Address),
        paths: &[Path],
    ) -> Result<Subjects, Refusal> {
        let is_sharded = matches!(endpoint, Endpoint::ReadStateV3 | Endpoint::SubnetReadStateV3);
        access::authorize(self.state, envelope, address, is_sharded, paths)
    }

    pub fn read_state(&self, about: Subjects, paths: Vec<Path>) -> Response {
        let certificate = state_tree::certify(self.state, self.topology, self.now, about, paths);
        Ok((200, bodies::certified(None, &certificate)))
    }
}

fn check_address(
    address: Address,
    receiver: Principal,
    method: &str,
    arg: &[u8],
) -> Result<(), Refusal> {
    match (address, effective_canister(receiver, method, arg)) {
        (Address::Subnet, _) if receiver != MANAGEMENT || !CREATION.contains(&method) => {
            Err(Refusal::bad("A subnet's endpoint serves only the creation of canisters here."))
        }
        (Address::Canister(given), Some(expected)) if given != expected => {
            Err(Refusal::bad(format!(
                "Specified CanisterId {expected} does not match effective canister id in URL {given}"
            )))
        }
        _ => Ok(()),
    }
}
