//! What a replica remembers of recent calls, its own and those that began on other subnets.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use cannery_protocol::{CallId, KIB, MANAGEMENT, Principal, RequestId, Time};
use cannery_subnet::{Event, Round};
use lru::LruCache;
use serde_json::Value;

use crate::trace::Trace;

const KEPT: NonZeroUsize = NonZeroUsize::new(2048).unwrap();
/// Apart from users' calls, which a heartbeat would otherwise push out.
const KEPT_TASKS: NonZeroUsize = NonZeroUsize::new(256).unwrap();
const TRACE_BYTES: usize = 128 * KIB as usize;

pub struct Traces {
    roots: LruCache<RequestId, CallId>,
    updates: LruCache<CallId, Trace>,
    tasks: LruCache<CallId, Trace>,
    /// With the time of each, since a query has none but that of its state.
    queries: LruCache<RequestId, (Time, Trace)>,
    round: Option<Round>,
}

pub fn new_trace() -> Trace {
    Trace::new(TRACE_BYTES)
}

impl Default for Traces {
    fn default() -> Self {
        Self {
            roots: LruCache::new(KEPT),
            updates: LruCache::new(KEPT),
            tasks: LruCache::new(KEPT_TASKS),
            queries: LruCache::new(KEPT),
            round: None,
        }
    }
}

impl Traces {
    /// A request that is in a block for a second time does not run again.
    pub fn begin(&mut self, id: RequestId, number: u64, submitted_at: Time) {
        if !self.roots.contains(&id) {
            let (root, mut trace) = (CallId { issuer: MANAGEMENT, number }, new_trace());
            trace.request_id = Some(id);
            self.roots.put(id, root);
            self.updates.put(root, trace.submitted(0, submitted_at));
        }
    }

    pub fn learn(&mut self, event: Event, now: Time) {
        if let Event::Round(round) = event {
            self.round = Some(round);
        } else if let Some(root) = event.cause().map(|cause| cause.root) {
            let kept = if root.issuer == MANAGEMENT { &mut self.updates } else { &mut self.tasks };
            kept.get_or_insert_mut(root, new_trace).learn(event, self.round, now);
        }
    }

    pub fn keep_query(&mut self, id: RequestId, mut trace: Trace, time: Time) {
        (trace.request_id, trace.answer) = (Some(id), None);
        self.queries.put(id, (time, trace));
    }

    /// By a request id in hex, or by the id of the first call.
    pub fn find(&self, name: &str) -> Option<&Trace> {
        if let Some(root) = CallId::parse(name) {
            return self.updates.peek(&root).or_else(|| self.tasks.peek(&root));
        }
        let id = &hex::decode(name).ok()?[..];
        self.queries.peek(id).map(|it| &it.1).or_else(|| self.updates.peek(self.roots.peek(id)?))
    }

    /// The newest of those that began here.
    pub fn list(&self, limit: usize, canister: Option<Principal>) -> Value {
        let updates =
            self.updates.iter().map(|(root, it)| ("update", it.began_at(), root.number, it));
        let tasks = self.tasks.iter().map(|(root, it)| ("task", it.began_at(), root.number, it));
        let queries = self.queries.iter().map(|(_, (time, it))| ("query", Some(*time), 0, it));
        let mut all: Vec<_> = updates.chain(tasks).chain(queries).collect();
        all.retain(|it| it.1.is_some() && canister.is_none_or(|id| it.3.involves(id)));
        all.sort_by_key(|it| Reverse((it.1, it.2)));
        let line = |(kind, time, _, trace): (&str, Option<Time>, _, &Trace)| {
            let mut line = trace.headline()?;
            (line["kind"], line["time_ns"]) = (kind.into(), time?.0.into());
            if kind == "query" {
                line["id"] = line["request_id"].clone();
            }
            Some(line)
        };
        all.into_iter().filter_map(line).take(limit).collect()
    }
}
