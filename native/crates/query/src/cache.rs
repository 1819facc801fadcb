//! The memos that were last of use, up to a number of bytes.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use cannery_engine::{Invocation, Reads};
use cannery_protocol::Principal;
use cannery_subnet::Step;
use lru::LruCache;
use parking_lot::Mutex;

use crate::memo::Memo;

pub struct Cache {
    capacity: usize,
    hasher: RandomState,
    held: Mutex<Held>,
}

struct Held {
    /// Callers share a memo unless the execution asked who they are.
    memos: LruCache<(Slot, Option<Principal>), Arc<Memo>>,
    bytes: usize,
}

/// A hash of what is asked, and not of the state, so that a fresh memo takes the place of a stale
/// one. A memo checks everything for itself, so a collision costs only a miss.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot(u64);

impl Cache {
    pub fn new(capacity: usize) -> Self {
        let held = Mutex::new(Held { memos: LruCache::unbounded(), bytes: 0 });
        Self { capacity, hasher: RandomState::new(), held }
    }

    /// `None` if it keeps nothing.
    pub fn slot(&self, step: &Step) -> Option<Slot> {
        let Invocation { canister, message, .. } = &step.invocation;
        let input = message.input.as_ref().and_then(|it| it.as_ref().ok());
        let asked = (canister.id, step.entry, input, message.earlier_instructions);
        (self.capacity > 0).then(|| Slot(self.hasher.hash_one(asked)))
    }

    pub fn recall(&self, slot: Slot, step: &Step, after: Option<u64>) -> Option<Arc<Memo>> {
        [None, Some(step.invocation.message.caller)].into_iter().find_map(|caller| {
            let memo = self.held.lock().memos.get(&(slot, caller))?.clone();
            memo.holds_for(step, after).then_some(memo)
        })
    }

    pub fn keep(&self, slot: Slot, caller: Principal, memo: Arc<Memo>) {
        let (bytes, caller) = (memo.bytes(), memo.reads.has(Reads::CALLER).then_some(caller));
        if bytes <= self.capacity {
            let mut held = self.held.lock();
            held.bytes += bytes;
            held.bytes -= held.memos.put((slot, caller), memo).map_or(0, |old| old.bytes());
            while held.bytes > self.capacity
                && let Some((_, oldest)) = held.memos.pop_lru()
            {
                held.bytes -= oldest.bytes();
            }
        }
    }

    /// How many memos it has, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        let held = self.held.lock();
        (held.memos.len(), held.bytes)
    }
}
