//! The instances that are kept between messages.

use cannery_protocol::{GIB, MIB, Principal};
use lru::LruCache;

use crate::instance::Instance;

const MAX_INSTANCES: usize = 1024;
const MAX_HEAP_BYTES: u64 = 8 * GIB;
/// Once the pool has this much, canisters take over each other's heaps, if those are small.
const AMPLE_HEAP_BYTES: u64 = GIB;
const SMALL_HEAP_BYTES: u64 = 64 * MIB;

/// Compiled code, and the canister that last ran on it.
type Key = (blake3::Hash, Principal);

pub struct Pool {
    /// A canister has more than one after it has run on several threads at once.
    idle: LruCache<Key, Vec<Instance>>,
    instances: usize,
    heap_bytes: u64,
}

impl Pool {
    pub fn new() -> Self {
        Self { idle: LruCache::unbounded(), instances: 0, heap_bytes: 0 }
    }

    pub fn take(&mut self, key: Key) -> Option<Instance> {
        let own = self.idle.peek_mut(&key).and_then(Vec::pop);
        own.inspect(|instance| self.discount(instance)).or_else(|| {
            // The oldest will do if it has the same code: canisters made from one module share most
            // of their pages.
            let ((code, _), oldest) = self.idle.peek_lru()?;
            let is_small = oldest.last().is_some_and(|it| it.heap_bytes() <= SMALL_HEAP_BYTES);
            let is_full = self.instances >= MAX_INSTANCES
                || (is_small && self.heap_bytes >= AMPLE_HEAP_BYTES);
            (is_full && *code == key.0).then(|| self.take_oldest())?
        })
    }

    pub fn put(&mut self, key: Key, instance: Instance) {
        self.instances += 1;
        self.heap_bytes += instance.heap_bytes();
        self.idle.get_or_insert_mut(key, Vec::new).push(instance);
        while self.instances > MAX_INSTANCES || self.heap_bytes > MAX_HEAP_BYTES {
            self.take_oldest();
        }
    }

    fn take_oldest(&mut self) -> Option<Instance> {
        loop {
            let key = *self.idle.peek_lru()?.0;
            let instances = self.idle.peek_mut(&key)?;
            let instance = instances.pop();
            if instances.is_empty() {
                self.idle.pop_lru();
            }
            if let Some(instance) = instance {
                self.discount(&instance);
                return Some(instance);
            }
        }
    }

    fn discount(&mut self, instance: &Instance) {
        self.instances -= 1;
        self.heap_bytes -= instance.heap_bytes();
    }
}
