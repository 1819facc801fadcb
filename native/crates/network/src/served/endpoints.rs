//! A replica's answers to what the gateway passes on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cannery_certify::Refusal;
use cannery_protocol::{MANAGEMENT, Principal};
use cannery_subnet::State;

use super::Responder;
use super::executor::Task;
use super::frames::Frame;
use super::replica::{Replica, STUCK};
use super::traces::new_trace;
use crate::api::{self, ACCEPTED, Address, Endpoint, Request, Response};
use crate::description::describe;

/// Tells the gateway to look the canister up again.
const MISDIRECTED: u16 = 421;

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
        let endpoint = Endpoint::from_code(frame.code).expect("the gateway knows the endpoints");
        let (height, rest) = frame.payload.split_first_chunk().expect("the gateway framed it");
        let (height, (name, body)) =
            (u64::from_le_bytes(*height), rest[1..].split_at(rest[0].into()));
        let state = match self.state() {
            state if endpoint == Endpoint::Query && is_installed(&state, name) => state,
            _ => self.reach(height),
        };
        match endpoint {
            Endpoint::Status => Ok((200, api::status(&state))),
            Endpoint::Describe => Ok((200, self.describe(&state))),
            Endpoint::Inspect => {
                let question =
                    serde_json::from_slice(body).map_err(|it| Refusal::new(400, it.to_string()))?;
                let answer = self.inspect(question, &state).ok_or_else(|| Refusal::new(404, ""))?;
                Ok((200, answer.to_string().into_bytes()))
            }
            Endpoint::Checkpoint => {
                self.assign(Task::Checkpoint(waiter.take().expect("nobody has answered")));
                ACCEPTED
            }
            _ => {
                let opened =
                    self.front(&state).open(endpoint, Principal::from_slice(name), body)?;
                if matches!(&opened.1, Request::Query(_, it) if it.receiver == MANAGEMENT) {
                    self.reach(height);
                }
                self.serve(endpoint, opened, waiter)
            }
        }
    }

    fn serve(
        &self,
        endpoint: Endpoint,
        (address, request): (Address, Request),
        waiter: &mut Option<Responder>,
    ) -> Response {
        let state = self.state_at(address)?;
        let front = self.front(&state);
        match request {
            Request::Call(ingress) => {
                if let Some(objection) = front.objection(&ingress, endpoint) {
                    return Ok((200, objection));
                }
                let is_sync = endpoint != Endpoint::Call;
                self.submit(ingress, waiter.clone().filter(|_| is_sync))?;
                waiter.take_if(|_| is_sync);
                ACCEPTED
            }
            Request::Query(id, query) => {
                let mut trace = new_trace();
                let response = front.query(id, query, &mut trace);
                self.traces.lock().keep_query(id, trace, self.network_time());
                self.queries.fetch_add(1, Relaxed);
                response
            }
            Request::ReadState(envelope, paths) => {
                let about = front.authorize(&envelope, (endpoint, address), &paths)?;
                if let Some(id) = about.request.filter(|id| !front.is_answered(id))
                    && let Some((why, then)) =
                        self.fault(|it| it.halted.as_ref().or(it.stuck.as_ref()))
                    && !self.front(&then).is_answered(&id)
                {
                    return Err(Refusal::new(STUCK, why));
                }
                front.read_state(about, paths)
            }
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

    fn describe(&self, state: &State) -> Vec<u8> {
        let mut description = describe(state, &self.topology.genesis);
        description["notices"] = self.notices.lock().clone().into();
        description["queries"] = self.queries.load(Relaxed).into();
        description.to_string().into_bytes()
    }
}

/// Only a query to a canister that is there may be answered from a state that is behind.
fn is_installed(state: &State, canister: &[u8]) -> bool {
    state.canister(Principal::from_slice(canister)).is_some_and(|it| it.module().is_some())
}
