//! What a replica remembers of recent calls, its own and those that began on other subnets.

use std::num::NonZeroUsize;

use cannery_protocol::{KIB, MANAGEMENT, RequestId, Time};
use cannery_subnet::Event;
use lru::LruCache;

use crate::trace::Trace;

const KEPT: NonZeroUsize = NonZeroUsize::new(2048).unwrap();
const TRACE_BYTES: usize = 128 * KIB as usize;

pub struct Traces {
    numbers: LruCache<RequestId, u64>,
    /// By the number of the ingress message.
    calls: LruCache<u64, Trace>,
    queries: LruCache<RequestId, Trace>,
}

pub fn new_trace() -> Trace {
    Trace::new(TRACE_BYTES)
}

impl Default for Traces {
    fn default() -> Self {
        Self {
            numbers: LruCache::new(KEPT),
            calls: LruCache::new(KEPT),
            queries: LruCache::new(KEPT),
        }
    }
}

impl Traces {
    /// A request that is in a block for a second time does not run again.
    pub fn begin(&mut self, id: RequestId, number: u64, submitted_at: Time) {
        if !self.numbers.contains(&id) {
            self.numbers.put(id, number);
            self.calls.put(number, new_trace().submitted(0, submitted_at));
        }
    }

    pub fn learn(&mut self, event: Event, now: Time) {
        if let Some(cause) = event.cause().filter(|cause| cause.root.issuer == MANAGEMENT) {
            self.calls.get_or_insert_mut(cause.root.number, new_trace).learn(event, now);
        }
    }

    pub fn keep_query(&mut self, id: RequestId, trace: Trace) {
        self.queries.put(id, trace);
    }

    /// By a request id, or by the number of a call in eight bytes.
    pub fn find(&self, name: &[u8]) -> Option<&Trace> {
        match name.try_into() {
            Ok(number) => self.calls.peek(&u64::from_be_bytes(number)),
            Err(_) => self.queries.peek(name).or_else(|| self.calls.peek(self.numbers.peek(name)?)),
        }
    }
}
