//! A replica's answers to what the gateway passes on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cannery_certify::{Content, Refusal};
use cannery_engine::Hook;
use cannery_protocol::{MANAGEMENT, Principal, RequestId};
use cannery_subnet::{Query, State};

use super::Responder;
use super::executor::Task;
use super::intake::{Asked, guarded};
use super::replica::{Replica, STUCK};
use super::traces::new_trace;
use crate::api::{self, ACCEPTED, Address, Endpoint, Request, Response};
use crate::description::describe;

/// Tells the gateway to look the canister up again.
const MISDIRECTED: u16 = 421;

impl Replica {
    /// Whether handling it would neither wait nor run Wasm.
    pub(super) fn can_answer_at_once(&self, asked: &Asked) -> bool {
        let Some(((_, content), state)) = asked.opened.as_ref().zip(self.state_at_hand()) else {
            return false;
        };
        match content {
            Content::Query { canister, .. } => state.module(*canister).is_some(),
            Content::Call { canister, .. } => {
                let module = state.module(*canister).filter(|_| state.height() >= asked.height);
                module.is_some_and(|it| it.hook(Hook::InspectMessage).is_none())
            }
            Content::ReadState { .. } => false,
        }
    }

    pub(super) fn handle(self: &Arc<Self>, asked: Asked) {
        let responder = asked.responder.clone();
        let mut waiter = Some(responder.clone());
        match self.respond(asked, &mut waiter) {
            // The maker of blocks or the pool has taken it over.
            Ok(_) if waiter.is_none() => {}
            response => responder.send(response),
        }
    }

    fn respond(self: &Arc<Self>, asked: Asked, waiter: &mut Option<Responder>) -> Response {
        let Asked { endpoint, height, name, body, opened, .. } = asked;
        let (name, body) = (&name[..], &body[..]);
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
                    self.front(&state).open(endpoint, Principal::from_slice(name), body, opened)?;
                if matches!(&opened.1, Request::Query(_, it) if it.receiver == MANAGEMENT) {
                    self.reach(height);
                }
                self.serve(endpoint, opened, waiter)
            }
        }
    }

    fn serve(
        self: &Arc<Self>,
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
                let length = self.queries.weigh(&state, &self.engine, &front.equip(query.clone()));
                let (replica, responder) =
                    (self.clone(), waiter.take().expect("nobody has answered"));
                let job = move || {
                    // It sees what was certified while it waited, unless the canister left.
                    let newest = Some(replica.state()).filter(|it| it.hosts(query.receiver));
                    let answer = || replica.query(&newest.unwrap_or(state), id, query);
                    guarded(&replica, &responder, || responder.send(answer()));
                };
                let busy = |_| Refusal::new(429, "Too many queries are waiting for a thread.");
                self.queries.pool().submit(length, job).map_err(busy).and(ACCEPTED)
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

    fn query(&self, state: &State, id: RequestId, query: Query) -> Response {
        let mut trace = new_trace();
        let response = self.front(state).query(id, query, &mut trace);
        let now = self.network_time();
        self.traces.lock().keep_query(id, trace, now);
        self.queries_answered.fetch_add(1, Relaxed);
        response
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
        description["queries"] = self.queries_answered.load(Relaxed).into();
        description["now_ns"] = self.network_time().0.into();
        description["query_stats"] = serde_json::json!(self.queries.stats());
        description.to_string().into_bytes()
    }
}

/// Only a query to a canister that is there may be answered from a state that is behind.
fn is_installed(state: &State, canister: &[u8]) -> bool {
    state.module(Principal::from_slice(canister)).is_some()
}
