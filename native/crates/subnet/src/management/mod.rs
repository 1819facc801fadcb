//! The management canister, `aaaaa-aa`: its queue, and the dispatch of its methods.

mod access;
mod chunks;
mod command;
mod http;
mod install;
mod lifecycle;
mod operation;
mod reports;
mod settings;
mod signing;
mod snapshots;

use std::collections::VecDeque;

use candid::CandidType;
use cannery_engine::Engine;
use cannery_protocol::{Answer, Cycles, ErrorCode, Fee, Principal, Reject, Usage};
use ic_management_canister_types::{CanisterIdRecord, SubnetInfoResult};
use imbl::OrdSet;
use serde::{Deserialize, Serialize};

pub use self::access::check_outgoing;
use self::command::Waits;
pub use self::command::{Command, decode, service};
use self::install::LongInstall;
use self::operation::Operation;
pub use self::settings::{MAX_PRINCIPALS, defaults};
use self::signing::Signed;
use crate::call::Call;
use crate::canister::inputs::{Input, Inputs};
use crate::canister::{Canister, not_found};
use crate::event::{Credit, Event};
use crate::query::Query;
use crate::scope::Scope;
use crate::state::State;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Management {
    pub inputs: Inputs,
    /// At most one install spans rounds at a time.
    long_install: Option<Box<LongInstall>>,
    /// Modules installed since the last checkpoint, which are cheap to install again.
    compiled: OrdSet<[u8; 32]>,
    signed: VecDeque<Signed>,
    canisters_created: u64,
    random_draws: u64,
}

impl Management {
    pub fn is_idle(&self) -> bool {
        self.inputs.is_empty() && self.long_install.is_none() && self.signed.is_empty()
    }

    pub fn installing(&self) -> Option<&Principal> {
        self.long_install.as_ref().map(|install| &install.canister)
    }

    pub fn cycles_in_flight(&self) -> Cycles {
        let installing = self.long_install.iter().map(|install| install.call.cycles);
        let signing = self.signed.iter().map(|it| it.refund);
        self.inputs.iter().map(Input::cycles).chain(installing).chain(signing).sum()
    }

    pub fn checkpoint(&mut self) {
        self.compiled.clear();
        if let Some(install) = &mut self.long_install {
            install.abort();
        }
    }
}

const EMPTY_REPLY: &[u8] = b"DIDL\0\0";

/// A reply, or `None` for a call that will be answered later.
type Reply = Result<Option<Vec<u8>>, Reject>;

pub fn encode(value: impl CandidType) -> Vec<u8> {
    candid::encode_one(value).expect("these types are all Candid")
}

/// The argument of the methods that take a canister and nothing else.
pub fn canister_id_record(canister_id: Principal) -> Vec<u8> {
    encode(CanisterIdRecord { canister_id })
}

fn reply(value: impl CandidType) -> Reply {
    Ok(Some(encode(value)))
}

fn done(_: ()) -> Reply {
    Ok(Some(EMPTY_REPLY.to_vec()))
}

impl State {
    /// Serves the queue until it is empty or held up, or the round's budget for it is spent.
    pub(crate) fn run_management(&mut self, engine: &Engine, budget: &mut i64, scope: &mut Scope) {
        while !self.management.inputs.is_empty() {
            let was_installing = self.management.long_install.is_some();
            let can_run = |input: &Input| {
                let Input::Call(call) = input else { unreachable!("it makes no calls") };
                let waits = Waits::of(&call.method);
                let Some(subject) = call.subject.and_then(|id| self.canisters.get(&id)) else {
                    return true;
                };
                let held_by = |long: &crate::execution::LongExecution| {
                    long.is_paused() || waits.for_aborted_execution
                };
                !(subject.installing
                    || subject.long_execution.as_deref().is_some_and(held_by)
                    || (waits.for_other_install && was_installing)
                    || (waits.for_budget && *budget <= 0))
            };
            let Some(Input::Call(call)) = self.management.inputs.pop(can_run) else { return };
            let used = self.serve(call, engine, scope);
            scope.instructions += used;
            *budget -= used as i64;
            if *budget <= 0 || self.management.long_install.is_some() != was_installing {
                return;
            }
        }
    }

    /// Returns the instructions that the call took of the round.
    fn serve(&mut self, call: Call, engine: &Engine, scope: &mut Scope) -> u64 {
        let command = Command::decode(&call.method, &call.arg);
        let owes_ingress_fee = call.origin.is_user()
            && command.as_ref().is_ok_and(|command| command.defers_ingress_fee(&call.arg));
        let mut operation = Operation::new(&call, engine, self.room(1), scope);
        let result = command.and_then(|command| self.dispatch(command, &mut operation));
        let Operation { cycles: refund, instructions, installing, .. } = operation;
        if let Some(answer) = result.transpose() {
            if instructions > 0 {
                scope.tell(|| Event::Worked { cause: call.origin.cause, instructions });
            }
            scope.answer(&call.origin, answer.map(Into::into), refund);
        }
        if let Some(id) = call.subject.filter(|_| owes_ingress_fee) {
            let usage = Usage::Ingress { bytes: (call.method.len() + call.arg.len()) as u64 };
            // It goes unpaid if the canister is still frozen.
            self.update(id, scope, |it, scope| it.buy(usage, &call.origin, scope).ok());
        }
        instructions + installing
    }

    fn dispatch(&mut self, command: Command, op: &mut Operation) -> Reply {
        if command.is_barred(op.caller(), &self.spec) {
            let refusal = "Sender not authorized to use method.";
            return Err(ErrorCode::CanisterMethodNotFound.reject(refusal));
        }
        op.sender_version = command.sender_version();
        let Some(id) = command.subject() else { return self.dispatch_without_subject(command, op) };
        let mut canister = self.check_out(id, op.scope)?;
        command.authorize(&op.call.method, op.caller(), &canister)?;

        let canister = &mut canister;
        let result = match command {
            Command::Delete(_) => return self.delete(canister, op).and_then(done),
            Command::Install(_) | Command::InstallChunked(_) => {
                return self.install(command, canister, op);
            }
            Command::LoadSnapshot(it) => self.load_snapshot(it, canister, op).and_then(done),
            Command::UpdateSettings(it) => {
                settings::update(it.settings, canister, self.agenda.usage.compute, op)
                    .and_then(done)
            }
            Command::Uninstall(_) => lifecycle::uninstall(canister, op).and_then(done),
            Command::Start(_) => lifecycle::start(canister, op),
            Command::Stop(_) => lifecycle::stop(canister, op),
            Command::Deposit(_) => {
                let cycles = std::mem::take(&mut op.cycles);
                op.credit(canister, Credit::Received, cycles);
                done(())
            }
            Command::ProvisionalTopUp(it) => {
                op.mint(canister, &it.amount);
                done(())
            }
            Command::UploadChunk(it) => chunks::upload(it.chunk, canister, op).and_then(reply),
            Command::ClearChunks(_) => chunks::clear(canister, op).and_then(done),
            Command::StoredChunks(_) => reply(chunks::hashes(&canister.chunks)),
            Command::TakeSnapshot(it) => snapshots::take(it, canister, op).and_then(reply),
            Command::ListSnapshots(_) => reply(snapshots::list(canister)),
            Command::DeleteSnapshot(it) => snapshots::delete(it, canister, op).and_then(done),
            Command::ReadSnapshotMetadata(it) => {
                snapshots::read_metadata(it, canister).and_then(reply)
            }
            Command::ReadSnapshotData(it) => snapshots::read_data(it, canister, op).and_then(reply),
            Command::UploadSnapshotMetadata(it) => {
                snapshots::upload_metadata(it, canister, op).and_then(reply)
            }
            Command::UploadSnapshotData(it) => {
                snapshots::upload_data(it, canister, op).and_then(done)
            }
            report => return reports::answer(report, canister, op.caller(), self).map(Some),
        };
        self.check_in(canister.clone(), result.is_ok(), op);
        result
    }

    fn dispatch_without_subject(&mut self, command: Command, op: &mut Operation) -> Reply {
        match command {
            Command::Create(it) => self.create_with_attached_cycles(it, op).and_then(reply),
            Command::ProvisionalCreate(it) => {
                self.create_with_minted_cycles(it, op).and_then(reply)
            }
            Command::RawRand => {
                self.management.random_draws += 1;
                let draw = self.management.random_draws.to_le_bytes();
                reply(blake3::keyed_hash(&self.spec.seed, &draw).as_bytes().as_slice())
            }
            Command::SubnetInfo(it) if it.subnet_id == self.spec.id => {
                let replica_version = format!("cannery-{}", self.spec.profile.name);
                reply(SubnetInfoResult { replica_version, registry_version: 1 })
            }
            Command::SubnetInfo(it) => Err(ErrorCode::CanisterRejectedMessage.reject(format!(
                "Provided target subnet ID {} does not match current subnet ID {}.",
                it.subnet_id, self.spec.id
            ))),
            Command::Outcall(it) => self.begin_outcall(it, op),
            command if command.key().is_some() => self.use_key(&command, op),
            _ => Err(lacking(&op.call.method)),
        }
    }

    /// Takes a fee out of the cycles that came with the call.
    fn collect(&mut self, usage: Usage, op: &mut Operation) {
        let (fee, amount) = usage.price(self.spec.tariff());
        let (cycles, canister) = (op.cycles.take(amount), op.caller());
        if self.update(canister, op.scope, |caller, _| caller.note_spent(fee, cycles)).is_none() {
            self.other_fees += cycles;
        }
        let cause = op.call.origin.cause;
        // They had left its balance already, so it is as if they had come back to be paid.
        op.scope.credited(cause, canister, Credit::Returned, cycles);
        op.scope.tell(|| Event::Charged { cause: Some(cause), canister, fee, cycles });
        op.scope.used(cause, canister, usage);
    }

    /// A copy to work on, so that a call which fails changes nothing.
    fn check_out(&mut self, id: Principal, scope: &mut Scope) -> Result<Canister, Reject> {
        let missing = || ErrorCode::CanisterNotFound.reject(format!("Canister {id} not found."));
        self.update(id, scope, |canister, _| canister.clone()).ok_or_else(missing)
    }

    /// Work that was done is paid for even when the call failed.
    fn check_in(&mut self, canister: Canister, succeeded: bool, op: &mut Operation) {
        let draft = std::mem::replace(&mut op.draft, op.scope.branch());
        if succeeded {
            op.scope.merge(draft);
            return self.insert(canister);
        }
        let (tariff, cause) = (self.spec.tariff(), op.call.origin.cause);
        let fee = op.owed.iter().map(|usage| usage.price(tariff).1).sum();
        self.update(canister.id, op.scope, |it, scope| {
            it.charge(Fee::Instructions, fee, Some(cause), scope);
            op.owed.iter().for_each(|&usage| scope.used(cause, it.id, usage));
        });
    }
}

fn lacking(method: &str) -> Reject {
    ErrorCode::CanisterRejectedMessage
        .reject(format!("Cannery lacks the management canister's method '{method}'."))
}

/// The methods that one node can answer alone.
pub fn query(state: &State, query: &Query) -> Answer {
    let method = &*query.method;
    let not_a_query =
        || ErrorCode::CanisterMethodNotFound.reject(format!("Query method {method} not found."));
    let command = match Command::decode(method, &query.arg) {
        Ok(Command::Lacking) => return Err(lacking(method)),
        Ok(
            it @ (Command::Status(_) | Command::Metrics(_) | Command::Info(_) | Command::Logs(_)),
        ) => it,
        Err(reject) if reject.error == ErrorCode::InvalidManagementPayload => return Err(reject),
        _ => return Err(not_a_query()),
    };
    let id = command.subject().expect("each of those is about a canister");
    let canister = state.canister(id).ok_or_else(|| not_found(id))?;
    command.authorize(method, query.sender, &canister)?;
    reports::answer(command, &canister, query.sender, state).map(Into::into)
}
