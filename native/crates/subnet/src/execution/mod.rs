//! One message on one canister: pay for it, run it, perhaps over several rounds, and apply it.

mod apply;
mod tasks;

use cannery_engine::{
    Budget, CanisterView, Context, Engine, Entry, Error, Invocation, MessageView, MethodKind,
    Module, Outcome, Paused, Progress, Room, WasmState,
};
use cannery_protocol::{
    Blob, Cause, Cycles, ErrorCode, Fee, MANAGEMENT, Prepaid, Reject, Response, Time, Usage,
};
use serde::{Deserialize, Serialize};

use self::tasks::Task;
pub use self::tasks::Tasks;
use crate::built_in;
use crate::call::{Call, Origin, Route};
use crate::canister::calls::{CallContext, Callback};
use crate::canister::inputs::Input;
use crate::canister::{Canister, Code};
use crate::event::{Credit, Event};
use crate::scope::Scope;

/// The part of the instruction limit that a callback leaves for its cleanup, as a divisor.
const CLEANUP_SHARE: u64 = 20;
const INJECTED: &str = "injected, in place of a limit or a bug";

/// A message that is paid for and ready to run.
#[derive(Clone, Serialize, Deserialize)]
struct Execution {
    /// Its call context, which is out of the canister's table while it runs.
    number: u64,
    context: CallContext,
    work: Work,
    prepaid: Cycles,
    limit: u64,
}

#[derive(Clone, Serialize, Deserialize)]
enum Work {
    Method { name: std::sync::Arc<str>, arg: Blob, is_query: bool },
    Task(Task),
    Callback(Box<(Callback, Response)>),
}

/// What a job did. A failed callback is followed by its cleanup.
#[derive(Clone)]
struct Ran {
    context: Context,
    outcome: Outcome,
    cleanup: Option<Box<Outcome>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LongExecution {
    execution: Execution,
    /// `None` once aborted: it will start over, on the same prepayment.
    paused: Option<(Paused<Ran>, Outset)>,
}

/// What an execution saw as it began, and may not find again in a later round.
#[derive(Clone, Serialize, Deserialize)]
struct Outset {
    time: Time,
    room: Room,
    canister: CanisterView,
}

impl LongExecution {
    pub fn slices_done(&self) -> u64 {
        self.paused.as_ref().map_or(0, |(paused, _)| paused.slices_done())
    }

    pub fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    pub fn prepaid(&self) -> Cycles {
        self.execution.prepaid
    }

    pub fn cycles(&self) -> Cycles {
        self.execution.context.cycles
    }
}

pub async fn run(
    engine: &Engine,
    module: &Module,
    state: &WasmState,
    entry: Entry,
    invocation: Box<Invocation>,
) -> Outcome {
    match built_in::run(module, state, entry, &invocation) {
        Some(outcome) => outcome,
        None => engine.run(module, state, entry, invocation).await,
    }
}

pub fn composite_query_in_replicated_mode() -> Reject {
    ErrorCode::CompositeQueryCalledInReplicatedMode
        .reject("Composite query cannot be called in replicated mode")
}

impl Canister {
    /// Runs one slice of the canister's next piece of work, and returns the instructions that it
    /// took. `None` if there is no work.
    pub(crate) fn step(
        &mut self,
        engine: &Engine,
        room: &mut Room,
        scope: &mut Scope,
    ) -> Option<u64> {
        let (execution, paused) = match self.long_execution.take() {
            Some(long) => (long.execution, long.paused),
            None => {
                let prepared = match self.next_task(&scope.spec) {
                    Some(task) => Some(self.prepare_task(task, scope)),
                    None => match self.inputs.pop(|_| true)? {
                        Input::Call(call) => self.prepare_call(call, scope),
                        Input::Response(response) => self.prepare_callback(response, scope),
                    },
                };
                self.refresh();
                let Some(execution) = prepared else { return Some(0) };
                (execution, None)
            }
        };
        let slice = scope.spec.limits.slice;
        let counted = paused.as_ref().map_or(0, |(paused, _)| paused.slices_done()) * slice;
        let is_doomed = std::mem::take(&mut scope.is_doomed);
        let job = |outset| self.job(&execution, outset, is_doomed, engine, scope);
        let now = || Outset { time: scope.time, room: *room, canister: self.view() };
        let (progress, outset) = match paused {
            Some((paused, outset)) => (paused.resume(|| job(outset.clone())), Some(outset)),
            None => (Progress::start(job(now())), None),
        };
        match progress {
            Progress::Done(ran) => {
                let instructions = self.finish(execution, ran, room, scope);
                Some(instructions.saturating_sub(counted))
            }
            Progress::Paused(paused) => {
                let paused = Some((paused, outset.unwrap_or_else(now)));
                if !execution.context.answered {
                    scope.processing(&execution.context.origin);
                }
                self.long_execution = Some(Box::new(LongExecution { execution, paused }));
                Some(slice)
            }
        }
    }

    pub(crate) fn abort_long_execution(&mut self) {
        if let Some(long) = &mut self.long_execution {
            long.paused = None;
        }
    }

    /// What is left of a prepayment comes back at the prices of the subnet that it ends on.
    pub(crate) fn reprice_long_execution(&mut self, scope: &mut Scope) {
        if let Some(mut long) = self.long_execution.take() {
            let Execution { prepaid, limit, context, .. } = &mut long.execution;
            let price = scope.spec.fees.execution(*limit, self.is_wasm64());
            *prepaid = self.adjust_prepayment(*prepaid, price, context.origin.cause, scope);
            self.long_execution = Some(long);
        }
    }

    /// Returns what is then prepaid: the price, or as much of it as there is.
    fn adjust_prepayment(
        &mut self,
        paid: Cycles,
        price: Cycles,
        cause: Cause,
        scope: &mut Scope,
    ) -> Cycles {
        let prepaid = price.min(paid + self.account.balance);
        self.refund(Fee::Instructions, paid - prepaid, cause, scope);
        self.charge(Fee::Instructions, prepaid - paid, Some(cause), scope);
        prepaid
    }

    fn prepare_task(&mut self, task: Task, scope: &mut Scope) -> Execution {
        let number = self.calls.next_number();
        let cause = Cause::root(self.id, number);
        scope.tell(|| Event::Called {
            cause,
            parent: None,
            caller: MANAGEMENT,
            callee: self.id,
            method: task.export().into(),
            arg: Blob::default(),
            cycles: Cycles::ZERO,
        });
        let limit = scope.spec.limits.message;
        let prepaid = scope.spec.fees.execution(limit, self.is_wasm64());
        self.charge(Fee::Instructions, prepaid, Some(cause), scope);
        let origin = Origin { cause, caller: MANAGEMENT, callee: self.id, route: Route::System };
        let context = CallContext::new(origin, Cycles::ZERO);
        Execution { number, context, work: Work::Task(task), prepaid, limit }
    }

    /// Answers the call at once if it cannot run.
    fn prepare_call(&mut self, call: Call, scope: &mut Scope) -> Option<Execution> {
        let kind =
            self.module().and_then(|module| module.method(&call.method)).map(|(kind, _)| kind);
        let is_query = kind.is_some_and(|kind| kind != MethodKind::Update);
        let (limit, fees) = (prepaid_up_to(is_query).limit(&scope.spec.limits), scope.spec.fees);
        let prepaid = fees.execution(limit, self.is_wasm64());
        let accepted = self.check_attached_cycles(&call).and_then(|()| {
            self.pay(Fee::Instructions, prepaid, &call.origin, scope)?;
            self.check_callable(&call.method, kind).inspect_err(|_| {
                let unused = fees.instructions(limit, self.is_wasm64());
                self.refund(Fee::Instructions, unused, call.origin.cause, scope);
                let usage = Usage::without_wasm(0, self.is_wasm64(), Some(prepaid_up_to(is_query)));
                scope.used(call.origin.cause, self.id, usage);
            })
        });
        if let Err(reject) = accepted {
            self.answer(&call.origin, Err(for_caller(reject, &call.origin)), call.cycles, scope);
            return None;
        }
        Some(Execution {
            number: self.calls.next_number(),
            context: CallContext::new(call.origin, call.cycles),
            work: Work::Method { name: call.method, arg: call.arg, is_query },
            prepaid,
            limit,
        })
    }

    fn check_attached_cycles(&self, call: &Call) -> Result<(), Reject> {
        let minimum = self.settings.minimum_call_cycles;
        if call.cycles >= minimum || call.origin.is_user() || call.origin.caller == self.id {
            return Ok(());
        }
        Err(ErrorCode::InsufficientCyclesInCall.reject(format!(
            "Canister {} requires at least {minimum} cycles to be attached to a call, but only {} \
             were.",
            self.id, call.cycles
        )))
    }

    fn check_callable(&self, method: &str, kind: Option<MethodKind>) -> Result<(), Reject> {
        self.check_still_running()?;
        let limit = self.settings.heap_limit;
        let error = match (&self.code, kind) {
            (None, _) => Error::NoModule,
            (_, None) => Error::MethodNotFound(MethodKind::Update, method.into()),
            (_, Some(MethodKind::CompositeQuery)) => {
                return Err(composite_query_in_replicated_mode());
            }
            (Some(code), Some(MethodKind::Update))
                if limit != 0 && code.state.heap.bytes > limit =>
            {
                Error::HeapLimit { bytes: code.state.heap.bytes, limit }
            }
            _ => return Ok(()),
        };
        Err(error.into_reject(self.id))
    }

    /// Refunds come first, so they are in the balance that the callback sees and outlive a trap.
    fn prepare_callback(&mut self, response: Response, scope: &mut Scope) -> Option<Execution> {
        let callback = self.calls.unregister(response.cause);
        let number = callback.context;
        let mut context = self.calls.contexts.remove(&number).expect("it has a call open");
        context.open_calls -= 1;
        let (fees, limit) = (scope.spec.fees, scope.spec.limits.message);
        let (cause, bytes) = (context.origin.cause, response.payload_bytes());
        self.credit(Credit::Returned, response.refund, cause, scope);
        self.refund(
            Fee::Transmission,
            callback.prepaid_response - fees.call_bytes(bytes),
            cause,
            scope,
        );
        scope.used(cause, self.id, Usage::Response { bytes });

        // An upgrade since the call may have changed the width of the memory, and so the price.
        let runs = !context.orphaned && self.code.is_some();
        let price = fees.execution(if runs { limit } else { 0 }, self.is_wasm64());
        let prepaid = self.adjust_prepayment(callback.prepaid_execution, price, cause, scope);
        if !runs {
            scope.used(cause, self.id, Usage::without_wasm(0, self.is_wasm64(), None));
            self.close_or_keep(number, context, None, scope);
            return None;
        }
        let work = Work::Callback(Box::new((callback, response)));
        Some(Execution { number, context, work, prepaid, limit })
    }

    fn job(
        &self,
        execution: &Execution,
        Outset { time, room, canister }: Outset,
        is_doomed: bool,
        engine: &Engine,
        scope: &Scope,
    ) -> impl Future<Output = Ran> + use<> {
        let Execution { context: call, work, limit, .. } = execution;
        let Code { module, state, .. } = self.code.clone().expect("checked when it was prepared");
        let mut budget = Budget::new(*limit, scope.spec.limits.slice);
        let mut message = MessageView {
            cycles_available: call.cycles,
            answered: call.answered,
            earlier_instructions: call.instructions,
            ..call.origin.view()
        };
        let mut cleanup = None;
        let (context, entry) = match work {
            Work::Task(task) => (task.context(), module.hook(task.hook())),
            Work::Method { name, arg, is_query } => {
                message.input = Some(Ok(arg.clone()));
                if *is_query {
                    (budget.slice, message.deadline) = (*limit, None);
                }
                let context = if *is_query { Context::ReplicatedQuery } else { Context::Update };
                (context, module.method(name).map(|(_, entry)| entry))
            }
            Work::Callback(both) => {
                let (callback, response) = &**both;
                message.input = Some(response.answer.clone());
                message.cycles_refunded = response.refund;
                cleanup = callback.on_cleanup.map(|closure| (Entry::Callback(closure), budget));
                budget.limit -= limit / CLEANUP_SHARE;
                match response.answer {
                    Ok(_) => (Context::Reply, Some(Entry::Callback(callback.on_reply))),
                    Err(_) => (Context::Reject, Some(Entry::Callback(callback.on_reject))),
                }
            }
        };
        let entry = entry.expect("checked when it was prepared");
        let (engine, subnet) = (engine.clone(), scope.spec.clone());
        let invocation =
            Box::new(Invocation { context, subnet, time, canister, message, budget, room });

        async move {
            let cleanup = cleanup.map(|(entry, budget)| (entry, budget, invocation.clone()));
            let outcome = match is_doomed {
                true => Outcome::failed(Error::CalledTrap(INJECTED.into(), Default::default())),
                false => run(&engine, &module, &state, entry, invocation).await,
            };
            let cleanup = match cleanup {
                Some((entry, budget, mut invocation)) if outcome.result.is_err() => {
                    invocation.budget = budget.after(outcome.instructions);
                    invocation.context = Context::Cleanup;
                    Some(Box::new(engine.run(&module, &state, entry, invocation).await))
                }
                _ => None,
            };
            Ran { context, outcome, cleanup }
        }
    }
}

fn prepaid_up_to(is_query: bool) -> Prepaid {
    if is_query { Prepaid::Query } else { Prepaid::Message }
}

/// A canister gets the error code of a failed execution in the text.
fn for_caller(reject: Reject, origin: &Origin) -> Reject {
    match origin.route {
        Route::Canister { .. } => reject.with_code_in_text(),
        _ => reject,
    }
}
