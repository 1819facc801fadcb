//! Creating, uninstalling, starting, stopping and deleting canisters.

use std::time::Duration;

use cannery_protocol::{Cycles, ErrorCode, Fee, Principal, Reject, Settings, Usage, canister_id};
use ic_management_canister_types::{
    CanisterIdRecord, CanisterSettings, ChangeDetails, CreateCanisterArgs, CreationRecord,
    ProvisionalCreateCanisterWithCyclesArgs,
};
use sha2::{Digest, Sha256};

use super::operation::Operation;
use super::{EMPTY_REPLY, Reply, done, settings};
use crate::canister::{Canister, Status, StopRequest};
use crate::event::Credit;
use crate::scope::Scope;
use crate::state::State;

const MAX_CANISTERS: usize = 250_000;
const PROVISIONAL_CYCLES: u128 = 100_000_000_000_000;
const STOP_TIMEOUT: Duration = Duration::from_secs(300);

impl State {
    pub(super) fn create_with_attached_cycles(
        &mut self,
        args: CreateCanisterArgs,
        op: &mut Operation,
    ) -> Result<CanisterIdRecord, Reject> {
        let (fee, attached) = (self.spec.fees.creation(), op.cycles);
        if attached < fee {
            return Err(ErrorCode::InsufficientCyclesForCreateCanister.reject(format!(
                "Creating a canister requires a fee of {fee} that is deducted from the canister's \
                 initial balance but only {attached} cycles were received with the \
                 create_canister request."
            )));
        }
        let created = self.create(None, args.settings, op, |canister, op| {
            let cause = op.call.origin.cause;
            op.credit(canister, Credit::Received, attached);
            canister.charge(Fee::Creation, fee, Some(cause), &mut op.draft);
            op.draft.used(cause, canister.id, Usage::Creation);
        })?;
        op.cycles = Cycles::ZERO;
        Ok(created)
    }

    pub(super) fn create_with_minted_cycles(
        &mut self,
        args: ProvisionalCreateCanisterWithCyclesArgs,
        op: &mut Operation,
    ) -> Result<CanisterIdRecord, Reject> {
        let amount = args.amount.unwrap_or(PROVISIONAL_CYCLES.into());
        self.create(args.specified_id, args.settings, op, |canister, op| op.mint(canister, &amount))
    }

    fn create(
        &mut self,
        specified_id: Option<Principal>,
        wanted: Option<CanisterSettings>,
        op: &mut Operation,
        fund: impl FnOnce(&mut Canister, &mut Operation),
    ) -> Result<CanisterIdRecord, Reject> {
        let id = self.choose_id(specified_id)?;
        let (account, defaults) = settings::defaults(op.caller());
        let mut canister = Canister::new(id, account, defaults, self.time);
        fund(&mut canister, op);
        let wanted = wanted.unwrap_or_default();
        let has_variables = wanted.environment_variables.is_some();
        settings::apply(wanted, &mut canister, self.agenda.usage.compute, op)?;
        let record = CreationRecord {
            controllers: canister.settings.controllers.iter().copied().collect(),
            environment_variables_hash: has_variables.then(|| hash_variables(&canister.settings)),
        };
        op.record_change(&mut canister, ChangeDetails::Creation(record));
        op.settle_memory(&mut canister)?;
        self.management.canisters_created += u64::from(specified_id.is_none());
        self.remove(id);
        self.check_in(canister, true, op);
        Ok(CanisterIdRecord { canister_id: id })
    }

    fn choose_id(&self, specified: Option<Principal>) -> Result<Principal, Reject> {
        use ErrorCode::*;
        let (subnet, range) = (self.spec.id, self.spec.allocation_range());
        let next = range.0.start() + self.management.canisters_created;
        Err(match specified {
            _ if self.canisters.len() >= MAX_CANISTERS => {
                MaxNumberOfCanistersReached.reject(format!(
                    "Subnet {subnet} has reached the allowed canister limit of {MAX_CANISTERS} \
                 canisters. Retry creating the canister."
                ))
            }
            None if range.0.contains(&next) => return Ok(canister_id(next)),
            None => SubnetOversubscribed.reject(
                "Could not create canister. Subnet has surpassed its canister ID allocation.",
            ),
            Some(id) if self.spec.peers.iter().any(|it| it.allocation_range().contains(id)) => InvalidManagementPayload.reject(format!(
                "The `specified_id` {id} is invalid because it belongs to the canister allocation \
                 ranges of the test environment."
            )),
            Some(id) if self.canisters.get(&id).is_some_and(|it| !it.gives_way()) => {
                CanisterAlreadyInstalled.reject(format!("Canister {id} is already installed."))
            }
            Some(id) if self.hosts(id) => return Ok(id),
            Some(id) => CanisterNotHostedBySubnet.reject(format!(
                "Unsuccessful validation of specified ID: Specified CanisterId {id} is not hosted \
                 by subnet {subnet}."
            )),
        })
    }

    pub(super) fn delete(
        &mut self,
        canister: &mut Canister,
        op: &mut Operation,
    ) -> Result<(), Reject> {
        let id = canister.id;
        if !matches!(canister.status, Status::Stopped) {
            return Err(ErrorCode::CanisterNotStopped
                .reject(format!("Canister {id} must be stopped before it is deleted.")));
        }
        if !canister.inputs.is_empty() {
            return Err(ErrorCode::CanisterQueueNotEmpty.reject(format!(
                "Canister {id} has messages in its queues and cannot be deleted now. Please retry \
                 after some time."
            )));
        }
        canister.forfeit_cycles(Some(op.call.origin.cause), op.scope);
        self.other_fees += canister.cycles_spent();
        if let Some(code) = &canister.code {
            op.engine.evict_instances_of(id, &code.module);
        }
        self.remove(id);
        Ok(())
    }

    /// At the end of a round, a stopping canister stops, or those waiting for it may give up.
    pub(crate) fn finish_stopping(&mut self, scope: &mut Scope) {
        let mut due = self.agenda.timeouts.due(self.time);
        if !self.agenda.can_stop.is_empty() {
            due.extend(&self.agenda.can_stop);
        }
        for id in due {
            let can_stop = self.agenda.can_stop.contains(&id);
            self.update(id, scope, |canister, scope| {
                let Status::Stopping(requests) = &mut canister.status else { return };
                let now = scope.time;
                for request in requests.extract_if(.., |request| can_stop || request.timeout <= now)
                {
                    let timed_out = ErrorCode::StopCanisterRequestTimeout;
                    let answer = match can_stop {
                        true => Ok(EMPTY_REPLY.into()),
                        false => Err(timed_out.reject("Stop canister request timed out")),
                    };
                    scope.answer(&request.origin, answer, request.cycles);
                }
                if can_stop {
                    canister.status = Status::Stopped;
                    canister.version += 1;
                }
            });
        }
    }
}

pub fn uninstall(canister: &mut Canister, op: &mut Operation) -> Result<(), Reject> {
    canister.uninstall(&mut op.draft);
    op.record_change(canister, ChangeDetails::CodeUninstall);
    op.settle_memory(canister)
}

pub fn start(canister: &mut Canister, op: &mut Operation) -> Reply {
    canister.version += 1;
    let Status::Stopping(requests) = std::mem::replace(&mut canister.status, Status::Running)
    else {
        return done(());
    };
    for StopRequest { origin, cycles, .. } in requests {
        let cancelled = if origin.is_user() { "was cancelled." } else { "cancelled" };
        let text = format!("Canister {}'s stop request {cancelled}", canister.id);
        op.draft.answer(&origin, Err(ErrorCode::CanisterStoppingCancelled.reject(text)), cycles);
    }
    done(())
}

pub fn stop(canister: &mut Canister, op: &mut Operation) -> Reply {
    canister.version += 1;
    let origin = op.call.origin.clone();
    let request = StopRequest { origin, cycles: op.cycles, timeout: op.scope.time + STOP_TIMEOUT };
    match &mut canister.status {
        Status::Stopped => return done(()),
        Status::Stopping(requests) => requests.push(request),
        status @ Status::Running => *status = Status::Stopping(vec![request]),
    }
    op.draft.processing(&op.call.origin);
    Ok(None)
}

/// The specification's representation-independent hash of a map.
fn hash_variables(settings: &Settings) -> Vec<u8> {
    let hash_pair = |(name, value)| [Sha256::digest(name), Sha256::digest(value)].concat();
    let mut pairs: Vec<Vec<u8>> = settings.variables.iter().map(hash_pair).collect();
    pairs.sort();
    Sha256::digest(pairs.concat()).to_vec()
}
