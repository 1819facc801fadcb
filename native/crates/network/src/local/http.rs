//! The IC's HTTP API over a network in this process, on that network's own clock.

use cannery_certify::Refusal;
use cannery_protocol::{Ingress, Principal};

use super::waits::INSTANT_ROUNDS;
use super::{KeepGoing, Network};
use crate::Error;
use crate::api::{self, ACCEPTED, Endpoint, Front, Request, Response};
use crate::genesis::ROOT;
use crate::node::Node;

impl Network {
    /// A synchronous call runs rounds for as long as they take no time. Any other only waits for the next.
    pub fn serve(
        &mut self,
        endpoint: Endpoint,
        named: Principal,
        body: &[u8],
        keep_going: KeepGoing,
    ) -> Result<(u16, Vec<u8>), Error> {
        let subnet = match endpoint.names_subnet() {
            true => self.states().position(|state| state.spec().id == named),
            false => self.locate(named)?,
        };
        let (subnet, refuse) =
            (subnet.unwrap_or(ROOT), |it: Refusal| (it.status, it.reason.into_bytes()));
        let front = self.front(subnet);
        if endpoint == Endpoint::Status {
            return Ok((200, api::status(front.state)));
        }
        let response = match front.open(endpoint, named, body, None) {
            Ok((_, Request::Call(ingress))) => self.call(subnet, endpoint, ingress, keep_going)?,
            Ok((_, Request::Query(id, query))) => front.query(id, query, &mut ()),
            Ok((address, Request::ReadState(envelope, paths))) => front
                .authorize(&envelope, (endpoint, address), &paths)
                .and_then(|about| front.read_state(about, paths)),
            Err(refusal) => Err(refusal),
        };
        Ok(response.unwrap_or_else(refuse))
    }

    fn front(&self, subnet: usize) -> Front<'_> {
        let Node { state, topology, engine, .. } = &self.world.nodes[subnet];
        Front { state, topology, engine, queries: &self.queries, now: self.time() }
    }

    fn call(
        &mut self,
        subnet: usize,
        endpoint: Endpoint,
        ingress: Ingress,
        keep_going: KeepGoing,
    ) -> Result<Response, Error> {
        let (front, id) = (self.front(subnet), ingress.request_id.expect("it has an envelope"));
        if let Some(objection) = front.objection(&ingress, endpoint) {
            return Ok(Ok((200, objection)));
        }
        if !front.knows(&ingress) {
            self.enter(subnet, ingress);
        }
        if endpoint == Endpoint::Call {
            return Ok(ACCEPTED);
        }
        for _ in 0..INSTANT_ROUNDS {
            if self.front(subnet).is_answered(&id) || !self.world.has_work() {
                break;
            }
            self.tick(1, keep_going)?;
        }
        Ok(self.front(subnet).outcomes(&[id]).remove(0))
    }
}
