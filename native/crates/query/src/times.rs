//! How long each method has been taking, by which the pool tells short work from long.

use std::time::Duration;

use cannery_engine::{Entry, Module};
use lru::LruCache;
use parking_lot::Mutex;

const METHODS: usize = 16_384;
/// The newest time counts for one part in this many.
const INERTIA: u32 = 4;

/// Canisters of one module learn together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Method([u8; 32], Entry);

pub struct Times(Mutex<LruCache<Method, Duration>>);

impl Method {
    pub fn new(module: &Module, entry: Entry) -> Self {
        Self(module.hash, entry)
    }
}

impl Times {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }

    pub fn expected(&self, method: Method) -> Option<Duration> {
        self.0.lock().get(&method).copied()
    }

    pub fn learn(&self, method: Method, took: Duration) {
        let mut times = self.0.lock();
        let mean = times.get_or_insert_mut(method, || took);
        *mean = (*mean * (INERTIA - 1) + took) / INERTIA;
        if times.len() > METHODS {
            times.pop_lru();
        }
    }
}
