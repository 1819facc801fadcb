//! One query's way through its tree, with what can be spared it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cannery_engine::{Context, Engine, Outcome};
use cannery_protocol::Answer;
use cannery_subnet::{Interrupted, Observer, Query, Runner, State, Step};

use crate::memo::{Memo, StateVersion};
use crate::scout::{Findings, Scout};
use crate::times::Method;
use crate::{Length, Queries, method_of};

/// A call that takes less than this is over before another thread has woken.
const WORTH_A_SCOUT: Duration = Duration::from_micros(100);
/// What a scout may bring back. It stops there, and the walk does the rest.
const FINDINGS_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Answer,
    Scout,
    /// It stops at the first step that is not in the cache.
    Peek,
}

pub struct Walk<'a> {
    queries: &'a Queries,
    state: &'a State,
    engine: &'a Engine,
    role: Role,
    keep_going: &'a mut dyn FnMut() -> bool,
    /// The states that steps have left, with their memos' serials.
    left: Vec<(StateVersion, u64)>,
    /// By ticket.
    scouts: Vec<Option<Scout>>,
    scouts_state: Option<Arc<State>>,
    /// For the steps of the call that was last reached.
    foreseen: VecDeque<Arc<Memo>>,
    findings: Findings,
    found_bytes: usize,
}

impl<'a> Walk<'a> {
    pub fn new(
        queries: &'a Queries,
        state: &'a State,
        engine: &'a Engine,
        role: Role,
        keep_going: &'a mut dyn FnMut() -> bool,
    ) -> Self {
        let (left, scouts, scouts_state, foreseen, findings, found_bytes) = Default::default();
        Self {
            queries,
            state,
            engine,
            role,
            keep_going,
            left,
            scouts,
            scouts_state,
            foreseen,
            findings,
            found_bytes,
        }
    }

    pub fn answer(
        &mut self,
        query: Query,
        observer: &mut dyn Observer,
    ) -> Result<Answer, Interrupted> {
        let (state, began) = (self.state, Instant::now());
        let (receiver, name) = (query.receiver, query.method.clone());
        let answer = state.query(query, self, observer)?;
        // A plain query's time is that of its one step, which is learnt wherever it runs.
        if self.findings.has_run
            && let Some((method, Context::CompositeQuery)) = method_of(state, receiver, &name)
        {
            self.queries.0.times.learn(method, began.elapsed());
        }
        Ok(answer)
    }

    pub fn into_findings(self) -> Findings {
        self.findings
    }

    fn recall_foreseen(&mut self, step: &Step, after: Option<u64>) -> Option<Arc<Memo>> {
        self.foreseen.pop_front().filter(|memo| memo.holds_for(step, after))
    }

    fn run_afresh(&mut self, step: &Step) -> Result<Outcome, Interrupted> {
        // A stand-in is the test's own code, and would know that it had been called.
        if self.role == Role::Peek || (self.role == Role::Scout && step.module.is_stand_in()) {
            return Err(Interrupted);
        }
        self.findings.has_run = true;
        let began = Instant::now();
        let outcome = step.run(self.engine, self.keep_going)?;
        if step.invocation.context == Context::Query {
            self.queries.0.times.learn(Method::new(step.module, step.entry), began.elapsed());
        }
        Ok(outcome)
    }
}

impl Runner for Walk<'_> {
    fn run(&mut self, step: &Step) -> Result<Outcome, Interrupted> {
        if self.role == Role::Scout && (self.found_bytes > FINDINGS_BYTES || !(self.keep_going)()) {
            return Err(Interrupted);
        }
        if self.engine.is_probing() {
            return self.run_afresh(step);
        }
        let cache = &self.queries.0.cache;
        let after = self.left.iter().rfind(|it| it.0.is(step.state)).map(|(_, serial)| *serial);
        let slot = cache.slot(step);
        let recalled =
            self.recall_foreseen(step, after).or_else(|| cache.recall(slot?, step, after));
        self.findings.has_recalled |= recalled.is_some();
        let (outcome, memo) = match recalled {
            Some(memo) => (memo.replay(step.state), Some(memo)),
            None => {
                let outcome = self.run_afresh(step)?;
                let is_wanted = slot.is_some() || self.role == Role::Scout;
                let memo = is_wanted.then(|| Memo::new(step, after, &outcome).map(Arc::new));
                if let (Some(slot), Some(Some(memo))) = (slot, &memo) {
                    cache.keep(slot, step.invocation.message.caller, memo.clone());
                }
                (outcome, memo.flatten())
            }
        };
        if let Some(memo) = memo {
            if let Ok(changes) = &outcome.result
                && step.invocation.context.keeps_memory()
            {
                self.left.push((StateVersion::of(&changes.state), memo.serial));
            }
            if self.role == Role::Scout {
                self.found_bytes += memo.bytes();
                self.findings.memos.push(memo);
            }
        }
        Ok(outcome)
    }

    fn foresee(&mut self, call: Query) -> Option<usize> {
        let Self { queries, state, engine, .. } = *self;
        if self.role != Role::Answer || engine.is_probing() || queries.is_loaded() {
            return None;
        }
        let expected = queries.0.times.expected(method_of(state, call.receiver, &call.method)?.0);
        if expected.is_some_and(|it| it < WORTH_A_SCOUT) || queries.is_cached(state, engine, &call)
        {
            return None;
        }
        let state = self.scouts_state.get_or_insert_with(|| Arc::new(state.clone())).clone();
        self.scouts.push(Some(Scout::send(queries, state, engine, call, Length::of(expected))));
        Some(self.scouts.len() - 1)
    }

    fn reach(&mut self, ticket: usize) -> Result<(), Interrupted> {
        let scout = self.scouts[ticket].take().expect("a call is reached once");
        if let Some(Findings { memos, has_run, .. }) = scout.recall(self.keep_going)? {
            self.queries.0.fanned_out.fetch_add(u64::from(!memos.is_empty()), Relaxed);
            self.findings.has_run |= has_run;
            self.foreseen = memos.into();
        }
        Ok(())
    }
}
