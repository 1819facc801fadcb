//! Makes queries quick, and changes no answer and no count in doing so.
//!
//! A subnet walks a query's tree of calls itself, and asks only for the outcome of each execution.
//! Those are remembered here with what they read, and run ahead of time on a pool of threads.

mod cache;
mod memo;
mod pool;
mod scout;
mod times;
mod walk;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use cannery_engine::{Context, Engine, MethodKind};
use cannery_protocol::{Answer, Principal};
use cannery_subnet::{Interrupted, Observer, Query, State};
use serde::{Deserialize, Serialize};

use self::cache::Cache;
pub use self::pool::{Busy, Length, Pool, Sharding};
use self::scout::Findings;
use self::times::{Method, Times};
use self::walk::{Role, Walk};

/// A method that takes longer than this is kept off the reserved workers.
const LONG: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    pub cache_mib: usize,
    pub workers: usize,
    pub sharding: Sharding,
}

/// A cheap handle. Networks and their forks can share one, since all that it holds is hints.
#[derive(Clone)]
pub struct Queries(Arc<Shared>);

struct Shared {
    cache: Cache,
    times: Times,
    pool: Pool,
    /// A clone of this is held for each query that is running, on the pool or on its caller's thread.
    running: Arc<()>,
    hits: AtomicU64,
    misses: AtomicU64,
    fanned_out: AtomicU64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Stats {
    /// Queries that were answered with no Wasm run, and the others.
    pub hits: u64,
    pub misses: u64,
    pub entries: usize,
    pub bytes: usize,
    /// Calls of composite queries that ran on another thread.
    pub fanned_out: u64,
    pub waiting: usize,
}

impl Length {
    /// A method that has yet to run is not trusted with a reserved worker.
    fn of(expected: Option<Duration>) -> Self {
        if expected.is_some_and(|it| it <= LONG) { Self::Short } else { Self::Long }
    }
}

impl Default for Options {
    /// The cache and the threads of a node on mainnet.
    fn default() -> Self {
        Self { cache_mib: 200, workers: 4, sharding: Sharding::Soft }
    }
}

impl Queries {
    pub fn new(Options { cache_mib, workers, sharding }: Options) -> Self {
        let (running, hits, misses, fanned_out) = Default::default();
        let (cache, pool) = (Cache::new(cache_mib << 20), Pool::new(workers, sharding));
        Self(Arc::new(Shared {
            cache,
            times: Times::new(),
            pool,
            running,
            hits,
            misses,
            fanned_out,
        }))
    }

    /// On this thread, though the calls of a composite query may run on others.
    pub fn answer(
        &self,
        state: &State,
        engine: &Engine,
        query: Query,
        observer: &mut dyn Observer,
        keep_going: &mut dyn FnMut() -> bool,
    ) -> Result<Answer, Interrupted> {
        let _running = self.0.running.clone();
        let mut walk = Walk::new(self, state, engine, Role::Answer, keep_going);
        let answer = walk.answer(query, observer)?;
        let Findings { has_run, has_recalled, .. } = walk.into_findings();
        let count = if has_run { &self.0.misses } else { &self.0.hits };
        count.fetch_add((has_run || has_recalled).into(), Relaxed);
        Ok(answer)
    }

    /// What kind of work answering it would be.
    pub fn weigh(&self, state: &State, engine: &Engine, query: &Query) -> Length {
        let method = method_of(state, query.receiver, &query.method);
        match method.map(|(method, _)| Length::of(self.0.times.expected(method))) {
            Some(Length::Long) if !self.is_cached(state, engine, query) => Length::Long,
            _ => Length::Short,
        }
    }

    pub fn pool(&self) -> &Pool {
        &self.0.pool
    }

    pub fn stats(&self) -> Stats {
        let Shared { cache, pool, hits, misses, fanned_out, .. } = &*self.0;
        let [hits, misses, fanned_out] = [hits, misses, fanned_out].map(|it| it.load(Relaxed));
        let (entries, bytes) = cache.size();
        Stats { hits, misses, entries, bytes, fanned_out, waiting: pool.waiting() }
    }

    fn is_cached(&self, state: &State, engine: &Engine, query: &Query) -> bool {
        Walk::new(self, state, engine, Role::Peek, &mut || true)
            .answer(query.clone(), &mut ())
            .is_ok()
    }

    /// Under load, a composite query is fused onto the one thread, since handing work over is
    /// then a cost with no gain.
    fn is_loaded(&self) -> bool {
        let running = Arc::strong_count(&self.0.running) - 1;
        running >= self.0.pool.workers() || self.0.pool.waiting() > 0
    }
}

fn method_of(state: &State, canister: Principal, name: &str) -> Option<(Method, Context)> {
    let module = state.module(canister)?;
    let (kind, entry) = module.method(name)?;
    let context = match kind {
        MethodKind::Update => return None,
        MethodKind::Query => Context::Query,
        MethodKind::CompositeQuery => Context::CompositeQuery,
    };
    Some((Method::new(module, entry), context))
}
