//! Runs some calls under every order and fault that mainnet allows.
//!
//! A [`Position`] is the network between two message executions. A [`Walk`] goes through those
//! that can be reached and shows its caller the ones to be judged. Nothing here knows what is right.

mod memo;
mod position;
mod story;
mod trial;
mod walk;

use std::sync::Arc;

use cannery_engine::Engine;
use cannery_protocol::{Answer, Cause, Ingress, MANAGEMENT, Principal};
use cannery_subnet::State;
use parking_lot::Mutex;

use self::memo::Memo;
pub use self::position::{Choice, Injected, Position};
pub use self::walk::{Bounds, Progress, Tally, Walk};
use crate::{Error, Mock};

/// How long a schedule that takes the oldest message first may be.
const MAX_FAIR_STEPS: usize = 2_000;

/// Where a search begins: a quiet network, and the calls that users have sent to it.
pub struct Scenario {
    engine: Engine,
    mock: Option<Mock>,
    states: Vec<Arc<State>>,
    pub calls: Vec<Call>,
    repeats: Mutex<Memo>,
}

#[derive(Clone)]
pub struct Call {
    pub subnet: usize,
    pub cause: Cause,
    pub ingress: Ingress,
}

/// A canister that cannot be stopped, and the choices after which that was tried.
pub struct Unstoppable {
    pub canister: Principal,
    pub path: Vec<Choice>,
}

impl Scenario {
    pub(crate) fn new(
        engine: Engine,
        mock: Option<Mock>,
        states: Vec<Arc<State>>,
        pool: Vec<(usize, Ingress)>,
    ) -> Self {
        let call = |(number, (subnet, ingress)): (u64, (usize, Ingress))| {
            let cause = Cause::root(MANAGEMENT, states[0].ingress_count() + number);
            Call { subnet, cause, ingress }
        };
        Self {
            calls: (0..).zip(pool).map(call).collect(),
            engine,
            mock,
            states,
            repeats: Mutex::default(),
        }
    }

    /// The number of steps in the schedule that always takes the oldest message.
    pub fn fair_length(&self) -> Result<usize, Error> {
        let mut position = Position::start(self);
        position.run_fairly(self).ok_or(Error::Misuse(format!(
            "The scenario never settles: its messages are still going after {MAX_FAIR_STEPS} \
             steps, with none held up and no fault. Look for a canister that calls or retries for \
             ever."
        )))
    }

    /// What each of these calls gets, made one after another from `position`.
    pub fn in_turn(&self, position: &Position, calls: &[usize]) -> Vec<Option<Answer>> {
        let mut position = position.without_calls();
        let answer = |&call: &usize| {
            let Call { subnet, ingress, .. } = &self.calls[call];
            position.call_and_settle(self, *subnet, ingress, Some((&mut self.repeats.lock(), call)))
        };
        calls.iter().map(answer).collect()
    }

    /// Tries, after each step of the fair schedule, to stop each canister that has a call open.
    pub fn find_unstoppable(&self) -> Option<Unstoppable> {
        let (mut position, mut path) = (Position::start(self), Vec::new());
        while let Some(choice) = position.oldest(self).filter(|_| path.len() < MAX_FAIR_STEPS) {
            let actor = position.take(self, choice, &mut ());
            path.push(choice);
            if position.resists_stopping(self, actor) {
                return Some(Unstoppable { canister: actor, path });
            }
        }
        None
    }
}
