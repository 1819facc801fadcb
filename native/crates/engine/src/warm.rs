//! The instances that are kept between messages.

use cannery_protocol::{GIB, MIB, Principal};
use lru::LruCache;
use rustc_hash::FxBuildHasher;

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
    idle: LruCache<Key, Vec<Instance>, FxBuildHasher>,
    instances: usize,
    heap_bytes: u64,
}

impl Pool {
    pub fn new() -> Self {
        Self { idle: LruCache::unbounded_with_hasher(FxBuildHasher), instances: 0, heap_bytes: 0 }
    }

    pub fn take(&mut self, key: Key) -> Option<Instance> {
        let own = self.idle.peek_mut(&key).and_then(Vec::pop);
        own.inspect(|instance| self.discount(instance)).or_else(|| {
            // The oldest will do if it has the same code: canisters made from one module share most
            // of their pages.
            let ((code, _), oldest) = self.oldest()?;
            let is_small = oldest.last()?.heap_bytes() <= SMALL_HEAP_BYTES;
            let is_full = self.instances >= MAX_INSTANCES
                || (is_small && self.heap_bytes >= AMPLE_HEAP_BYTES);
            (is_full && code == key.0).then(|| self.take_oldest())?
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

    pub fn remove(&mut self, key: Key) {
        self.idle.pop(&key).into_iter().flatten().for_each(|instance| self.discount(&instance));
    }

    fn take_oldest(&mut self) -> Option<Instance> {
        self.oldest()?.1.pop().inspect(|instance| self.discount(instance))
    }

    /// A canister's list is empty while its instances are running, and after one is lost.
    fn oldest(&mut self) -> Option<(Key, &mut Vec<Instance>)> {
        while self.idle.peek_lru()?.1.is_empty() {
            self.idle.pop_lru();
        }
        let key = *self.idle.peek_lru()?.0;
        self.idle.peek_mut(&key).map(|instances| (key, instances))
    }

    fn discount(&mut self, instance: &Instance) {
        self.instances -= 1;
        self.heap_bytes -= instance.heap_bytes();
    }
}
