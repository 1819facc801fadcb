//! The IC's HTTP API, from a request's body to its response's.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cannery_certify::{Content, Envelope, Refusal, cbor};
use cannery_protocol::{Ingress, MANAGEMENT, Principal, Reject, RequestId};
use cannery_subnet::{Query, State, effective_canister};
use serde::Serialize;
use serde_bytes::Bytes;

use super::Responder;
use super::executor::Task;
use super::frames::{Endpoint, Frame};
use super::replica::{Replica, STUCK, host_time, is_answered};
use super::traces::new_trace;
use crate::description::describe;
use crate::state_tree::{self, Subjects, path};

/// Tells the gateway to look the canister up again.
const MISDIRECTED: u16 = 421;
const CREATION: [&str; 2] = ["create_canister", "provisional_create_canister_with_cycles"];

/// What a request's URL names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Address {
    Canister(Principal),
    Subnet,
}

type Response = Result<(u16, Vec<u8>), Refusal>;

impl Replica {
    pub(super) fn handle(&self, frame: &Frame, responder: Responder) {
        let mut waiter = Some(responder.clone());
        match self.respond(frame, &mut waiter) {
            // The maker of blocks has taken it over.
            Ok(_) if waiter.is_none() => {}
            response => responder.send(response),
        }
    }

    fn respond(&self, frame: &Frame, waiter: &mut Option<Responder>) -> Response {
        use Endpoint::*;
        let endpoint = Endpoint::from_code(frame.code).expect("the gateway knows the endpoints");
        let (height, rest) = frame.payload.split_first_chunk().expect("the gateway framed it");
        let (height, (name, body)) =
            (u64::from_le_bytes(*height), rest[1..].split_at(rest[0].into()));
        let state = match self.state() {
            state if endpoint == Query && is_installed(&state, name) => state,
            _ => self.reach(height),
        };
        match endpoint {
            Status => return Ok((200, status(&state))),
            Describe => return Ok((200, self.describe(&state))),
            Checkpoint => {
                self.assign(Task::Checkpoint(waiter.take().expect("nobody has answered")));
                return Ok((202, Vec::new()));
            }
            Costs => return self.costs(name),
            _ => {}
        }
        let spec = state.spec();
        if body.len() as u64 > spec.limits.ingress_bytes {
            let limit = spec.limits.ingress_bytes;
            return Err(Refusal::new(413, format!("A request may have at most {limit} bytes.")));
        }
        let address = match (endpoint, Principal::from_slice(name)) {
            (SubnetCall | SubnetQuery | SubnetReadState, id) if id == spec.id => Address::Subnet,
            (SubnetCall | SubnetQuery | SubnetReadState, id) => {
                return Err(Refusal::bad(format!("There is no subnet {id} here.")));
            }
            // Tools that do not know a subnet's ranges create canisters through `aaaaa-aa`.
            (_, id) if state.route(id).is_some() || id == MANAGEMENT => Address::Canister(id),
            (_, id) => return Err(Refusal::bad(format!("No subnet here hosts canister {id}."))),
        };
        let envelope = Envelope::open(body, host_time())?;
        match (endpoint, &envelope.content) {
            (Call | SyncCall | SubnetCall, Content::Call { canister, method, arg }) => {
                check_address(address, *canister, method, arg)?;
                let ingress = Ingress {
                    request_id: Some(envelope.id),
                    sender: envelope.sender,
                    sender_info: None,
                    receiver: *canister,
                    method: method.as_str().into(),
                    arg: arg.as_slice().into(),
                    expiry: envelope.expiry,
                    envelope_bytes: body.len() as u64,
                };
                self.call(&*self.state_at(address)?, ingress, endpoint != Call, waiter)
            }
            (Query | SubnetQuery, Content::Query { canister, method, arg }) => {
                check_address(address, *canister, method, arg)?;
                if *canister == MANAGEMENT {
                    self.reach(height);
                }
                Ok((200, self.query(&*self.state_at(address)?, &envelope, *canister, method, arg)))
            }
            (ReadState | SubnetReadState, Content::ReadState { paths }) => {
                let state = self.state_at(address)?;
                let about = super::read_state::authorize(&state, &envelope, address, paths)?;
                if let Some(id) = about.request.filter(|id| !is_answered(&state, id))
                    && let Some((why, then)) =
                        self.fault(|it| it.halted.as_ref().or(it.stuck.as_ref()))
                    && !is_answered(&then, &id)
                {
                    return Err(Refusal::new(STUCK, why));
                }
                let certificate =
                    state_tree::certify(&state, &self.topology, host_time(), about, paths.clone());
                Ok((200, cbor(&Certified { status: None, certificate: Bytes::new(&certificate) })))
            }
            _ => Err(Refusal::bad("`request_type` does not match the endpoint.")),
        }
    }

    /// The state to answer from, if the canister has not left it.
    fn state_at(&self, address: Address) -> Result<Arc<State>, Refusal> {
        match (self.fresh_state(), address) {
            (state, Address::Canister(id)) if id != MANAGEMENT && !state.hosts(id) => Err(
                Refusal::new(MISDIRECTED, format!("Canister {id} is on its way between subnets.")),
            ),
            (state, _) => Ok(state),
        }
    }

    fn call(
        &self,
        state: &State,
        ingress: Ingress,
        is_sync: bool,
        waiter: &mut Option<Responder>,
    ) -> Response {
        // A request that is sent again gets the answer that it had, whatever has happened since.
        let is_known = ingress.request_id.is_some_and(|id| state.ingress(&id).is_some());
        if !is_known && let Err(reject) = state.admit(&ingress, &self.engine, &mut drop) {
            return Ok((200, turned_away(reject, is_sync)));
        }
        self.submit(ingress, waiter.clone().filter(|_| is_sync))?;
        waiter.take_if(|_| is_sync);
        Ok((202, Vec::new()))
    }

    pub(super) fn certified_answer(&self, state: &State, id: RequestId) -> Vec<u8> {
        let about = Subjects { request: Some(id), canister: None };
        let paths = vec![path([b"request_status", &id])];
        let certificate = state_tree::certify(state, &self.topology, host_time(), about, paths);
        cbor(&Certified { status: Some("replied"), certificate: Bytes::new(&certificate) })
    }

    fn query(
        &self,
        state: &State,
        envelope: &Envelope,
        receiver: Principal,
        method: &str,
        arg: &[u8],
    ) -> Vec<u8> {
        let query = Query {
            sender: envelope.sender,
            sender_info: None,
            receiver,
            method: method.into(),
            arg: arg.into(),
            certificate: state_tree::data_certificate(state, &self.topology, receiver, host_time()),
        };
        let mut trace = new_trace();
        let answer = state.query(query, &self.engine, &mut trace, &mut || true);
        trace.answer = None;
        self.traces.lock().keep_query(envelope.id, trace);
        self.queries.fetch_add(1, Relaxed);
        let key = &self.topology.keys[state.spec().index].node;
        key.sign_answer(envelope.id, answer.expect("nothing interrupts it"), host_time())
    }

    fn describe(&self, state: &State) -> Vec<u8> {
        let mut description = describe(state, &self.topology.genesis);
        description["notices"] = self.notices.lock().clone().into();
        description["queries"] = self.queries.load(Relaxed).into();
        description.to_string().into_bytes()
    }

    fn costs(&self, name: &[u8]) -> Response {
        let trace = self.traces.lock().find(name).cloned();
        let trace =
            trace.ok_or_else(|| Refusal::new(404, "No recent call has that request id."))?;
        Ok((200, trace.to_json().into_bytes()))
    }
}

/// Only a query to a canister that is there may be answered from a state that is behind.
fn is_installed(state: &State, canister: &[u8]) -> bool {
    state.canister(Principal::from_slice(canister)).is_some_and(|it| it.module().is_some())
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

#[derive(Serialize)]
struct Certified<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a str>,
    certificate: &'a Bytes,
}

fn turned_away(reject: Reject, is_sync: bool) -> Vec<u8> {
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

fn status(state: &State) -> Vec<u8> {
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
