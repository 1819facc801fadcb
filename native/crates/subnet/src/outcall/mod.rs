//! HTTPS outcalls. A request waits in the state until a block brings what the nodes fetched. The
//! round then runs the transform and counts the votes, so a log replays with no network.

mod difference;
mod limits;

use std::sync::Arc;
use std::time::Duration;

use cannery_engine::Engine;
use cannery_protocol::{Answer, Blob, Cycles, MANAGEMENT, Principal, Reject, RejectCode, Time};
use ic_management_canister_types::{HttpHeader, HttpRequestResult, TransformArgs};
use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::limits::{MAX_BYTES, check_bounds, check_request};
use crate::call::Origin;
use crate::event::Event;
use crate::management::encode;
use crate::query::Query;
use crate::scope::Scope;
use crate::state::State;

const TIMEOUT: Duration = Duration::from_secs(60);

pub type Headers = Vec<(String, String)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcall {
    pub id: u64,
    pub canister: Principal,
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub body: Blob,
    pub max_response_bytes: Option<u64>,
    /// How many make the request.
    pub nodes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpResponse {
    pub status: u64,
    pub headers: Headers,
    pub body: Blob,
}

/// What one node got.
pub type Fetch = Result<HttpResponse, Reject>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fetched {
    pub id: u64,
    /// Each different thing that was fetched, and by how many nodes.
    groups: Vec<(Fetch, u32)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outcalls {
    pub waiting: OrdMap<u64, Waiting>,
    made: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Waiting {
    pub request: Arc<Outcall>,
    /// The method, and the context to give it.
    pub transform: Option<(Arc<str>, Blob)>,
    pub is_replicated: bool,
    pub origin: Origin,
    pub refund: Cycles,
    pub made_at: Time,
}

impl Fetched {
    /// With fewer `fetches` than nodes, the nodes take them in turn.
    pub fn new(id: u64, nodes: u32, fetches: &[Fetch]) -> Self {
        let each = fetches.iter().cycle().take(nodes as usize).map(|fetch| (fetch, 1));
        Self {
            id,
            groups: tally(each).into_iter().map(|(it, count)| (it.clone(), count)).collect(),
        }
    }

    /// What mainnet's block would carry: the one response that was agreed on.
    pub fn bytes(&self) -> u64 {
        let first = self.groups.first().and_then(|(fetch, _)| fetch.as_ref().ok());
        first.map_or(0, |response| response.body.len() as u64).min(MAX_BYTES)
    }
}

/// Adds up the votes for equal things. The most popular comes first.
fn tally<T: PartialEq>(votes: impl Iterator<Item = (T, u32)>) -> Vec<(T, u32)> {
    let mut groups: Vec<(T, u32)> = Vec::new();
    for (thing, count) in votes {
        match groups.iter_mut().find(|group| group.0 == thing) {
            Some(group) => group.1 += count,
            None => groups.push((thing, count)),
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.1));
    groups
}

impl Outcalls {
    pub fn next_timeout(&self) -> Option<Time> {
        self.waiting.get_min().map(|(_, oldest)| oldest.made_at + TIMEOUT)
    }

    pub fn take_of(&mut self, canister: Principal) -> Vec<Waiting> {
        let own = self.waiting.values().filter(|it| it.request.canister == canister);
        let ids: Vec<_> = own.map(|it| it.request.id).collect();
        ids.iter().filter_map(|id| self.waiting.remove(id)).collect()
    }
}

impl State {
    /// Those that wait, from the one with this id on.
    pub fn outcalls(&self, from: u64) -> impl Iterator<Item = &Arc<Outcall>> {
        self.outcalls.waiting.range(from..).map(|(_, waiting)| &waiting.request)
    }

    /// The id that the next will have.
    pub fn outcalls_made(&self) -> u64 {
        self.outcalls.made
    }

    /// Gives it its id, its nodes and its time here. One that moves with its canister starts over.
    pub(crate) fn await_outcall(&mut self, mut waiting: Waiting) {
        let request = Arc::make_mut(&mut waiting.request);
        request.id = self.outcalls.made;
        request.nodes = if waiting.is_replicated { self.spec.nodes } else { 1 };
        waiting.made_at = self.time;
        self.outcalls.waiting.insert(self.outcalls.made, waiting);
        self.outcalls.made += 1;
    }

    pub(crate) fn time_out_outcalls(&mut self, scope: &mut Scope) {
        while self.outcalls.next_timeout().is_some_and(|time| time <= self.time) {
            let (Some(oldest), rest) = self.outcalls.waiting.without_min() else { return };
            self.outcalls.waiting = rest;
            let reject = RejectCode::SysTransient.reject("Canister http request timed out");
            scope.answer(&oldest.origin, Err(reject), oldest.refund);
        }
    }

    /// What comes for an outcall that has had its answer is passed over.
    pub(crate) fn conclude_outcall(
        &mut self,
        fetched: &Fetched,
        engine: &Engine,
        scope: &mut Scope,
    ) {
        let Some(waiting) = self.outcalls.waiting.remove(&fetched.id) else { return };
        let vote =
            |(fetch, count): &(Fetch, u32)| (self.vote(&waiting, fetch, engine, scope), *count);
        let mut votes = tally(fetched.groups.iter().map(vote));
        let nodes = waiting.request.nodes;
        let answer = match votes.first() {
            Some((_, count)) if *count >= nodes - (nodes - 1) / 3 => votes.swap_remove(0).0,
            _ => {
                let (cause, url) = (waiting.origin.cause, &waiting.request.url);
                let difference = || difference::describe(url, &votes, waiting.transform.is_some());
                scope.tell(|| Event::Disagreed { cause, difference: difference() });
                Err(no_consensus(fetched.id, &votes))
            }
        };
        scope.answer(&waiting.origin, answer, waiting.refund);
    }

    /// What a node that fetched this would have the canister told.
    fn vote(&self, waiting: &Waiting, fetch: &Fetch, engine: &Engine, scope: &mut Scope) -> Answer {
        let HttpResponse { status, headers, body } = fetch.clone()?;
        limits::check_sizes(&headers, &body).map_err(|text| RejectCode::SysFatal.reject(text))?;
        let headers = headers.into_iter().map(|(name, value)| HttpHeader { name, value }).collect();
        let response = HttpRequestResult { status: status.into(), headers, body: body.to_vec() };
        let Some((method, context)) = &waiting.transform else {
            return Ok(encode(response).into());
        };

        let query = Query {
            sender: MANAGEMENT,
            sender_info: None,
            receiver: waiting.request.canister,
            method: method.clone(),
            arg: encode(TransformArgs { response, context: context.to_vec() }).into(),
            certificate: None,
        };
        let answer = self.transform(query, waiting.origin.cause, engine, scope);
        let answer = answer.map_err(|reject| match reject.code() {
            RejectCode::CanisterReject => reject,
            _ => reject.with_code_in_text(),
        });
        let limit = waiting.request.max_response_bytes.unwrap_or(MAX_BYTES);
        match answer.as_ref().map_or_else(|reject| reject.message.len(), |reply| reply.len()) {
            bytes if bytes as u64 <= limit => answer,
            _ => Err(RejectCode::SysFatal
                .reject(format!("Transformed http response exceeds limit: {limit}"))),
        }
    }
}

fn no_consensus(id: u64, votes: &[(Answer, u32)]) -> Reject {
    let entry = |(answer, count): &(Answer, u32)| {
        let bytes = answer.as_deref().unwrap_or_else(|reject| reject.message.as_bytes());
        format!("[{}: {count}]", hex::encode(Sha256::digest(bytes)))
    };
    RejectCode::SysTransient.reject(format!(
        "No consensus could be reached. Replicas had different responses. Details: request_id: \
         {id}, hashes: {}",
        votes.iter().map(entry).collect::<Vec<_>>().join(", ")
    ))
}
