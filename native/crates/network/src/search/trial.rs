//! Ways to try something out from a position, always taking the oldest message next.

use std::sync::Arc;

use cannery_protocol::{Answer, Cause, Ingress, MANAGEMENT, Principal, Time};
use cannery_subnet::{State, Stimulus, address_of};

use super::memo::{Input, Memo};
use super::position::Step;
use super::{MAX_FAIR_STEPS, Position, Scenario};

/// The calls that are made to try something out have this number.
pub const PROBE: u64 = u64::MAX;

impl Position {
    /// Returns how many steps it took to become quiet, unless it does not.
    pub(super) fn run_fairly(&mut self, scenario: &Scenario) -> Option<usize> {
        (0..MAX_FAIR_STEPS)
            .find(|_| self.oldest(scenario).map(|it| self.take(scenario, it, &mut ())).is_none())
    }

    /// Makes one more call, and goes on until all is quiet. With a memo comes the place of the
    /// scenario's call that this one repeats.
    pub(super) fn call_and_settle(
        &mut self,
        scenario: &Scenario,
        subnet: usize,
        ingress: &Ingress,
        memo: Option<(&mut Memo, usize)>,
    ) -> Option<Answer> {
        let (mut memo, repeated) = memo.unzip();
        let step = Step {
            subnet,
            actor: address_of(ingress.receiver, &ingress.method, &ingress.arg)
                .unwrap_or(MANAGEMENT),
            stimulus: Stimulus::Ingress(Cause::root(MANAGEMENT, PROBE), ingress),
            input: repeated.filter(|_| ingress.receiver != MANAGEMENT).map(Input::Repeat),
            is_doomed: false,
        };
        self.probed = None;
        self.run(scenario, step, &mut (), memo.as_deref_mut());
        for _ in 0..MAX_FAIR_STEPS {
            let Some(choice) = self.oldest(scenario) else { break };
            self.take_with(scenario, choice, &mut (), memo.as_deref_mut());
        }
        self.probed.take()
    }

    pub(super) fn resists_stopping(&self, scenario: &Scenario, id: Principal) -> bool {
        let hosted = |(subnet, state): (usize, &Arc<State>)| {
            let canister = state.canister(id).filter(|canister| canister.has_open_calls())?;
            Some((subnet, *canister.settings.controllers.first()?))
        };
        let Some((subnet, sender)) = self.states.iter().enumerate().find_map(hosted) else {
            return false;
        };
        let ingress = Ingress {
            request_id: None,
            sender,
            sender_info: None,
            receiver: MANAGEMENT,
            method: "stop_canister".into(),
            arg: cannery_subnet::canister_id_record(id).into(),
            expiry: Time::NEVER,
            envelope_bytes: 0,
            address: None,
        };
        self.clone().call_and_settle(scenario, subnet, &ingress, None).is_none()
    }
}
