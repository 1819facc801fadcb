//! A composite query's call, run on another thread before its turn.
//!
//! The tree is still walked in order, and takes nothing on trust: a scout brings back only memos,
//! which are used where they hold. So the answer is the same however the scouts fare.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use cannery_engine::Engine;
use cannery_subnet::{Interrupted, Query, State};
use parking_lot::{Condvar, Mutex};

use crate::Queries;
use crate::memo::Memo;
use crate::pool::Length;
use crate::walk::{Role, Walk};

/// How often a walk that waits for a scout asks whether it is still wanted.
const POLL: Duration = Duration::from_millis(50);

/// Dropping it calls the scout off.
pub struct Scout(Arc<Errand>);

/// What a walk found, and how it came by that.
#[derive(Default)]
pub struct Findings {
    pub memos: Vec<Arc<Memo>>,
    pub has_run: bool,
    pub has_recalled: bool,
}

struct Errand {
    stage: Mutex<Stage>,
    done: Condvar,
}

enum Stage {
    Offered(Box<(Queries, Arc<State>, Engine, Query)>),
    Running,
    Done(Findings),
    CalledOff,
}

impl Scout {
    pub fn send(
        queries: &Queries,
        state: Arc<State>,
        engine: &Engine,
        call: Query,
        length: Length,
    ) -> Self {
        let stage = Stage::Offered(Box::new((queries.clone(), state, engine.clone(), call)));
        let errand = Arc::new(Errand { stage: Mutex::new(stage), done: Condvar::new() });
        let offered = errand.clone();
        queries.0.pool.offer(length, move || offered.run());
        Self(errand)
    }

    /// `None` if it has not set out. Nobody waits for that, so a full pool cannot deadlock.
    pub fn recall(
        self,
        keep_going: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Findings>, Interrupted> {
        loop {
            let mut stage = self.0.stage.lock();
            self.0.done.wait_while_for(&mut stage, |it| matches!(it, Stage::Running), POLL);
            if !matches!(*stage, Stage::Running) {
                let Stage::Done(findings) = std::mem::replace(&mut *stage, Stage::CalledOff) else {
                    return Ok(None);
                };
                return Ok(Some(findings));
            }
            drop(stage);
            keep_going().then_some(()).ok_or(Interrupted)?;
        }
    }
}

impl Drop for Scout {
    fn drop(&mut self) {
        *self.0.stage.lock() = Stage::CalledOff;
    }
}

impl Errand {
    fn run(&self) {
        let Stage::Offered(orders) = std::mem::replace(&mut *self.stage.lock(), Stage::Running)
        else {
            return;
        };
        let (queries, state, engine, call) = *orders;
        let keep_going = &mut || matches!(*self.stage.lock(), Stage::Running);
        let mut walk = Walk::new(&queries, &state, &engine, Role::Scout, keep_going);
        // Whatever stops a scout, the walk will meet for itself, and report.
        let _ = catch_unwind(AssertUnwindSafe(|| walk.answer(call, &mut ())));
        *self.stage.lock() = Stage::Done(walk.into_findings());
        self.done.notify_one();
    }
}
