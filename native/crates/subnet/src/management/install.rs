//! Installing, reinstalling and upgrading: one job of several stages, all or nothing.

use std::sync::Arc;

use cannery_engine::{
    Budget, Context, Engine, Error, Hook, Invocation, MessageView, Module, Outcome, Paused,
    Progress, Room, WasmState,
};
use cannery_protocol::{
    Blob, Cycles, ErrorCode, Fee, Pages, Prepaid, Principal, Reject, Time, Usage,
};
use ic_management_canister_types::{
    CanisterInstallMode, ChangeDetails, ChunkHash, CodeDeploymentMode, CodeDeploymentRecord,
    UpgradeFlags, WasmMemoryPersistence,
};
use imbl::OrdSet;
use serde::{Deserialize, Serialize};

use super::access::check_controller;
use super::operation::{Operation, record_change, reserve_memory};
use super::{Command, EMPTY_REPLY, Reply, chunks};
use crate::call::Call;
use crate::canister::archive::{CHUNK_BYTES, Chunks};
use crate::canister::{Canister, Code};
use crate::event::{Attention, Event};
use crate::scope::Scope;
use crate::state::State;

const COMPILE_BASE: u64 = 20_000_000;
const COMPILE_OPERATOR: u64 = 6_000;
const RECOMPILE_DISCOUNT: u64 = 100;
/// The private section by which a Motoko module says that its heap must outlive an upgrade.
const KEEPS_HEAP: &str = "enhanced-orthogonal-persistence";

/// An install that has been paid for.
#[derive(Clone, Serialize, Deserialize)]
pub struct LongInstall {
    pub canister: Principal,
    pub call: Call,
    plan: Plan,
    /// `None` before the first slice, and again once aborted.
    paused: Option<(Paused<Attempt>, Outset)>,
}

/// What an install saw as it began, and may not find again in a later round.
#[derive(Clone, Serialize, Deserialize)]
struct Outset {
    canister: Canister,
    time: Time,
    height: u64,
    room: Room,
    compiled: OrdSet<[u8; 32]>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Plan {
    mode: CanisterInstallMode,
    source: Source,
    arg: Blob,
    sender_version: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Source {
    Whole(Blob),
    Chunked { chunks: Chunks, list: Vec<ChunkHash>, hash: Vec<u8> },
}

/// The stages so far, run on a copy of the canister.
#[derive(Clone)]
struct Attempt {
    canister: Canister,
    stages: Vec<(Context, Outcome)>,
    burned: Cycles,
    changed_bytes: u64,
    /// Assembling and compiling, which are billed but are not Wasm.
    work: u64,
    result: Result<(), Reject>,
}

impl LongInstall {
    pub fn abort(&mut self) {
        self.paused = None;
    }
}

impl State {
    pub(super) fn install(
        &mut self,
        command: Command,
        canister: &Canister,
        op: &mut Operation,
    ) -> Reply {
        let (id, sender_version) = (canister.id, op.sender_version);
        let (mode, source, arg) = match command {
            Command::Install(it) => {
                (it.mode, Source::Whole(it.wasm_module[..].into()), it.arg.into_vec())
            }
            Command::InstallChunked(it) => {
                let chunks = self.chunk_store(it.store_canister.unwrap_or(id), id, op.caller())?;
                let (list, hash) = (it.chunk_hashes_list, it.wasm_module_hash);
                (it.mode, Source::Chunked { chunks, list, hash }, it.arg)
            }
            _ => unreachable!("that method installs nothing"),
        };
        let prepayment = self.spec.fees.execution(self.spec.limits.install, false);
        let origin = &op.call.origin;
        let prepay = |canister: &mut Canister, scope: &mut Scope| {
            canister
                .pay(Fee::Instructions, prepayment, origin, scope)
                .map(|()| canister.installing = true)
        };
        self.update(id, op.scope, prepay).expect("it was checked out").map_err(|error| {
            ErrorCode::CanisterOutOfCycles
                .reject(format!("Canister installation failed with `{error}`."))
        })?;
        let plan = Plan { mode, source, arg: arg.into(), sender_version };
        let install = LongInstall { canister: id, call: op.call.clone(), plan, paused: None };
        op.installing = self.run_install(Box::new(install), op.engine, op.scope);
        Ok(None)
    }

    fn chunk_store(
        &self,
        id: Principal,
        target: Principal,
        caller: Principal,
    ) -> Result<Chunks, Reject> {
        let store = self.canisters.get(&id).ok_or_else(|| {
            ErrorCode::CanisterNotFound.reject(format!(
                "InstallChunkedCode Error: Store canister {id} was not found on subnet {} of \
                 target canister {target}",
                self.spec.id
            ))
        })?;
        if caller != id {
            check_controller(store, caller)?;
        }
        Ok(store.chunks.clone())
    }

    /// A round begins with one more slice of an install that is under way.
    pub(crate) fn resume_install(&mut self, engine: &Engine, budget: &mut i64, scope: &mut Scope) {
        if let Some(install) = self.management.long_install.take() {
            let used = self.run_install(install, engine, scope);
            scope.instructions += used;
            *budget = (*budget - used as i64).max(0);
        }
    }

    /// Runs one slice, and returns the instructions that it took of the round.
    fn run_install(
        &mut self,
        mut install: Box<LongInstall>,
        engine: &Engine,
        scope: &mut Scope,
    ) -> u64 {
        let slice = self.spec.limits.install_slice;
        let (paused, outset) = install.paused.take().unzip();
        let counted = paused.as_ref().map_or(0, Paused::slices_done) * slice;
        let outset = outset.unwrap_or_else(|| Outset {
            canister: Canister::clone(&self.canisters[&install.canister]),
            time: scope.time,
            height: scope.height,
            room: self.room(1),
            compiled: self.management.compiled.clone(),
        });
        let job = || self.job(&install, outset.clone(), engine).run();
        let progress = match paused {
            Some(paused) => paused.resume(job),
            None => Progress::start(job()),
        };
        match progress {
            Progress::Paused(paused) => {
                scope.processing(&install.call.origin);
                install.paused = Some((paused, outset));
                self.management.long_install = Some(install);
                slice
            }
            Progress::Done(attempt) => {
                self.finish_install(*install, attempt, scope).saturating_sub(counted)
            }
        }
    }

    fn job(&self, install: &LongInstall, outset: Outset, engine: &Engine) -> Job {
        let Outset { canister, time, height, room, compiled } = outset;
        let limits = self.spec.limits;
        Job {
            attempt: Attempt {
                canister,
                stages: Vec::new(),
                burned: Cycles::ZERO,
                changed_bytes: 0,
                work: 0,
                result: Ok(()),
            },
            plan: install.plan.clone(),
            call: install.call.clone(),
            engine: engine.clone(),
            scope: Scope::new(self.spec.clone(), time, height, Attention::Nothing),
            budget: Budget::new(limits.install, limits.install_slice),
            room,
            compiled,
        }
    }

    /// Bills the attempt, and keeps what it did if it succeeded. Returns the instructions billed.
    fn finish_install(
        &mut self,
        install: LongInstall,
        mut attempt: Attempt,
        scope: &mut Scope,
    ) -> u64 {
        let (id, cause, limits) = (install.canister, install.call.origin.cause, self.spec.limits);
        let (mut used, mut pages) = (attempt.work, Pages::default());
        for (_, outcome) in &attempt.stages {
            used += outcome.instructions;
            pages += outcome.readings.pages;
        }
        let used = used.min(limits.install);

        let mut room = self.room(1);
        let conclude = |canister: &mut Canister, scope: &mut Scope| {
            let unused = scope.spec.fees.instructions(limits.install - used, false);
            canister.refund(Fee::Instructions, unused, cause, scope);
            canister.install_debt.add(used, scope.height, limits.install_rate);
            canister.log = attempt.canister.log.clone();
            canister.installing = false;
            let result = attempt.result.clone().and_then(|()| {
                let (mut installed, mut draft) = (canister.clone(), scope.branch());
                installed.charge(Fee::Burned, attempt.burned, Some(cause), &mut draft);
                adopt(&mut installed, attempt.canister, &mut room, scope)?;
                *canister = installed;
                scope.merge(draft);
                scope.heap_delta += attempt.changed_bytes;
                Ok(canister.module().expect("it was just installed").hash)
            });
            canister.pay_deferred_fees(scope);
            result
        };
        // The stages come first in the story, but only its end shows whether they were kept.
        let mut ending = scope.branch();
        let result =
            self.update(id, &mut ending, conclude).expect("nothing else touches it meanwhile");
        for (context, outcome) in &mut attempt.stages {
            scope.ran(outcome, *context, cause, id, result.is_ok());
        }
        scope.tell(|| Event::Worked { cause, instructions: attempt.work });
        scope.used(
            cause,
            id,
            Usage::execution(used, (pages, self.spec.profile), false, Prepaid::Install),
        );
        scope.merge(ending);
        let answer = result.map(|hash| {
            self.management.compiled.insert(hash);
            EMPTY_REPLY.into()
        });
        scope.answer(&install.call.origin, answer, install.call.cycles);
        used
    }
}

/// Takes over what an install changes, if the canister can pay for the memory that it then has.
fn adopt(
    canister: &mut Canister,
    new: Canister,
    room: &mut Room,
    scope: &Scope,
) -> Result<(), Reject> {
    let before = canister.account.allocated_bytes();
    let Canister { code, certified_data, timer, version, history, .. } = new;
    (canister.code, canister.certified_data, canister.timer) = (code, certified_data, timer);
    (canister.version, canister.history) = (version, history);
    canister.refresh();
    let (bytes, limit) = (canister.memory_use().heap, canister.settings.heap_limit);
    if limit != 0 && bytes > limit {
        return Err(Error::HeapLimit { bytes, limit }.into_reject(canister.id));
    }
    match canister.account.allocated_bytes().saturating_sub(before) {
        0 => Ok(()),
        grown => reserve_memory(canister, grown, room, scope),
    }
}

/// Compiles a module, and says how many instructions that is billed as.
pub fn compile(
    bytes: Blob,
    engine: &Engine,
    compiled: &OrdSet<[u8; 32]>,
) -> (u64, Result<Arc<Module>, Error>) {
    let length = bytes.len() as u64;
    let module = engine.load(bytes);
    let variable = match &module {
        Ok(module) if compiled.contains(&module.hash) => {
            module.operators * COMPILE_OPERATOR / RECOMPILE_DISCOUNT
        }
        Ok(module) => module.operators * COMPILE_OPERATOR,
        Err(_) => length * COMPILE_OPERATOR,
    };
    (COMPILE_BASE + variable, module)
}

/// Everything that the stages need, owned, since they may outlast the round.
struct Job {
    attempt: Attempt,
    plan: Plan,
    call: Call,
    engine: Engine,
    scope: Scope,
    budget: Budget,
    room: Room,
    compiled: OrdSet<[u8; 32]>,
}

impl Job {
    async fn run(mut self) -> Attempt {
        self.attempt.result = self.stages().await;
        self.attempt
    }

    async fn stages(&mut self) -> Result<(), Reject> {
        self.check_ready()?;
        let (mode, upgrade) = match self.plan.mode {
            CanisterInstallMode::Install => (CodeDeploymentMode::Install, None),
            CanisterInstallMode::Reinstall => (CodeDeploymentMode::Reinstall, None),
            CanisterInstallMode::Upgrade(flags) => {
                (CodeDeploymentMode::Upgrade, Some(flags.unwrap_or_default()))
            }
        };
        if upgrade.is_some_and(|flags| flags.skip_pre_upgrade != Some(true)) {
            self.stage(Hook::PreUpgrade, Context::PreUpgrade).await?;
        }

        let module = self.compile();
        let canister = &mut self.attempt.canister;
        let (module, state) = match (upgrade, &canister.code) {
            (Some(flags), Some(old)) => carry_over(old, module, flags)?,
            _ => {
                let module = module?;
                canister.certified_data = Blob::default();
                canister.clear_log();
                let state = module.initial.clone();
                (module, state)
            }
        };
        let record = CodeDeploymentRecord { mode, module_hash: module.hash.to_vec() };
        canister.code = Some(Code { module, state, installed_at: self.scope.time });
        canister.timer = None;
        canister.version += 1;
        let details = ChangeDetails::CodeDeployment(record);
        record_change(canister, details, &self.call, self.plan.sender_version, &self.scope);

        self.stage(Hook::Start, Context::Start).await?;
        self.stage(if upgrade.is_some() { Hook::PostUpgrade } else { Hook::Init }, Context::Init)
            .await
    }

    fn check_ready(&self) -> Result<(), Reject> {
        let Canister { id, code, install_debt, .. } = &self.attempt.canister;
        Err(match self.plan.mode {
            CanisterInstallMode::Install if code.is_some() => {
                ErrorCode::CanisterNonEmpty.reject(format!(
                    "Canister {id} cannot be installed because the canister is not empty. Try \
                 installing with mode='reinstall' instead."
                ))
            }
            _ if install_debt.at(self.scope.height, self.scope.spec.limits.install_rate) > 0 => {
                ErrorCode::CanisterInstallCodeRateLimited.reject(format!(
                    "Canister {id} is rate limited because it executed too many instructions in \
                     the previous install_code messages. Please retry installation after several \
                     minutes."
                ))
            }
            CanisterInstallMode::Upgrade(_) if code.is_none() => Error::NoModule.into_reject(*id),
            _ => return Ok(()),
        })
    }

    fn compile(&mut self) -> Result<Arc<Module>, Reject> {
        let bytes = match &self.plan.source {
            Source::Whole(bytes) => bytes.clone(),
            Source::Chunked { chunks, list, hash } => {
                self.attempt.work += CHUNK_BYTES * list.len() as u64;
                chunks::assemble(chunks, list, hash)?.into()
            }
        };
        let (instructions, module) = compile(bytes, &self.engine, &self.compiled);
        self.attempt.work += instructions;
        self.budget.limit = self.budget.limit.saturating_sub(self.attempt.work);
        module.map_err(|error| error.into_reject(self.attempt.canister.id))
    }

    /// Runs a hook, if the module has it.
    async fn stage(&mut self, hook: Hook, context: Context) -> Result<(), Reject> {
        let canister = &mut self.attempt.canister;
        canister.refresh();
        if let Some(rules) = self.scope.spec.house_rules.filter(|_| hook == Hook::Start) {
            rules.check_memory(canister.id, canister.account.memory_bytes)?;
        }
        let code = canister.code.as_ref().expect("there is code by now");
        let Some(entry) = code.module.hook(hook) else { return Ok(()) };
        let invocation = Invocation {
            context,
            subnet: self.scope.spec.clone(),
            time: self.scope.time,
            canister: canister.view(),
            message: MessageView {
                input: Some(Ok(self.plan.arg.clone())),
                ..MessageView::from(self.call.origin.caller)
            },
            budget: self.budget,
            room: self.room,
        };
        let mut outcome =
            self.engine.run(&code.module, &code.state, entry, invocation.into()).await;
        self.budget = self.budget.after(outcome.instructions);
        canister.append_log(std::mem::take(&mut outcome.log));
        let result = outcome.result.clone();
        self.attempt.stages.push((context, outcome));

        let changes = result.map_err(|error| error.into_reject(canister.id))?;
        self.attempt.burned += canister.account.balance.take(changes.burned);
        self.attempt.changed_bytes += changes.changed_bytes;
        canister.keep(changes.state, changes.certified_data, changes.timer);
        Ok(())
    }
}

/// The state that an upgraded canister starts from.
fn carry_over(
    old: &Code,
    new: Result<Arc<Module>, Reject>,
    flags: UpgradeFlags,
) -> Result<(Arc<Module>, WasmState), Reject> {
    let keeps_heap = |module: &Module| module.metadata.get(KEEPS_HEAP).is_some_and(|it| !it.public);
    if flags.wasm_memory_persistence.is_none() && keeps_heap(&old.module) {
        return Err(ErrorCode::CanisterContractViolation.reject(
            "Missing upgrade option: Enhanced orthogonal persistence requires the \
             `wasm_memory_persistence` upgrade option.",
        ));
    }
    let new = new?;
    let mut state = WasmState { stable: old.state.stable.clone(), ..new.initial.clone() };
    if flags.wasm_memory_persistence == Some(WasmMemoryPersistence::Keep) {
        if !keeps_heap(&new) {
            return Err(ErrorCode::CanisterContractViolation.reject(
                "Invalid upgrade option: The `wasm_memory_persistence: opt Keep` upgrade option \
                 requires that the new canister module supports enhanced orthogonal persistence.",
            ));
        }
        state.heap = new.adopt_heap(&old.state.heap);
    }
    Ok((new, state))
}
