//! Queries that one node answers alone, and the trees of calls that composite queries make.

use std::collections::VecDeque;
use std::sync::Arc;

use cannery_engine::{
    Budget, Certificate, Changes, Context, Engine, Entry, Error, Invocation, MessageView,
    MethodKind, Module, Outcome, OutgoingCall, WasmState,
};
use cannery_protocol::{
    Answer, Blob, Cause, Cycles, ErrorCode, MANAGEMENT, Principal, Reject, SenderInfo,
};

use crate::canister::{Canister, Code, Status, not_found};
use crate::event::{Event, Observer};
use crate::execution;
use crate::management;
use crate::scope::Scope;
use crate::state::State;

const MAX_DEPTH: usize = 6;
const MAX_TREE_INSTRUCTIONS: u64 = 5_000_000_000;
const NESTED_CALL_OVERHEAD: u64 = 50_000_000;
/// Queries are not sliced on mainnet. Here they pause this often, to ask whether to go on.
const BREATH: u64 = 200_000_000;

#[derive(Clone)]
pub struct Query {
    pub sender: Principal,
    pub sender_info: Option<Arc<SenderInfo>>,
    pub receiver: Principal,
    pub method: Arc<str>,
    pub arg: Blob,
    /// For the receiver's certified data.
    pub certificate: Option<Certificate>,
}

impl Query {
    fn of(call: &OutgoingCall, sender: Principal) -> Self {
        Self {
            sender,
            sender_info: None,
            receiver: call.callee,
            method: call.method.clone(),
            arg: call.arg.as_slice().into(),
            certificate: None,
        }
    }
}

/// The caller gave up on a query.
#[derive(Debug)]
pub struct Interrupted;

/// One execution in a tree: a method, a callback or a cleanup.
pub struct Step<'a> {
    pub module: &'a Arc<Module>,
    pub state: &'a WasmState,
    pub entry: Entry,
    pub invocation: Invocation,
}

/// The seam for making queries faster. However it comes by an outcome, it must be the one that
/// [`Step::run`] would give.
pub trait Runner {
    fn run(&mut self, step: &Step) -> Result<Outcome, Interrupted>;

    /// A call will be made after others, unless the tree ends first. It may return a ticket.
    fn foresee(&mut self, _call: Query) -> Option<usize> {
        None
    }

    /// The call with this ticket is next.
    fn reach(&mut self, _ticket: usize) -> Result<(), Interrupted> {
        Ok(())
    }
}

impl Runner for &Engine {
    fn run(&mut self, step: &Step) -> Result<Outcome, Interrupted> {
        step.run(self, &mut || true)
    }
}

impl Step<'_> {
    pub fn run(
        &self,
        engine: &Engine,
        keep_going: &mut dyn FnMut() -> bool,
    ) -> Result<Outcome, Interrupted> {
        let Self { module, state, entry, invocation } = self;
        let job = execution::run(engine, module, state, *entry, invocation.clone().into());
        cannery_engine::finish(job, keep_going).ok_or(Interrupted)
    }
}

impl From<Interrupted> for Abort {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

/// What ends the whole tree, where a reject ends only one call in it.
enum Abort {
    Limit(Reject),
    Interrupted,
}

struct Tree<'a> {
    state: &'a State,
    runner: &'a mut dyn Runner,
    scope: Scope,
    instructions_left: u64,
    calls_made: u64,
}

/// One canister's part in a tree. Its changes last until it has answered.
struct Frame<'a> {
    canister: &'a Canister,
    code: Code,
    cause: Cause,
    message: MessageView,
}

impl State {
    pub fn query(
        &self,
        query: Query,
        runner: &mut dyn Runner,
        observer: &mut dyn Observer,
    ) -> Result<Answer, Interrupted> {
        let scope = self.scope(observer.attention());
        let instructions_left = MAX_TREE_INSTRUCTIONS.max(self.spec.limits.query);
        let mut tree = Tree { state: self, runner, scope, instructions_left, calls_made: 0 };
        let cause = Cause::root(query.sender, 0);
        let answer = match tree.call(query, cause, None, 0) {
            Ok(answer) => answer,
            Err(Abort::Interrupted) => return Err(Interrupted),
            Err(Abort::Limit(reject)) => tree.answered(cause, Err(reject)),
        };
        tree.scope.report(observer);
        Ok(answer)
    }

    /// Runs an outcall's transform. It costs the canister nothing, so only its prints are told.
    pub(crate) fn transform(
        &self,
        query: Query,
        cause: Cause,
        engine: &Engine,
        scope: &mut Scope,
    ) -> Answer {
        let kind = |canister: &Arc<Canister>| Some(canister.module()?.method(&query.method)?.0);
        if self.canisters.get(&query.receiver).and_then(kind) == Some(MethodKind::CompositeQuery) {
            return Err(ErrorCode::CompositeQueryCalledInReplicatedMode
                .reject("Composite query cannot be used as transform in canister http outcalls."));
        }
        let mut events = Vec::new();
        let answer = self.query(query, &mut { engine }, &mut events);
        for event in events {
            if let Event::Printed { canister, text, .. } = event {
                scope.tell(|| Event::Printed { cause, canister, text });
            }
        }
        answer.expect("nothing interrupts it")
    }
}

impl Tree<'_> {
    fn call(
        &mut self,
        query: Query,
        cause: Cause,
        parent: Option<Cause>,
        depth: usize,
    ) -> Result<Answer, Abort> {
        self.scope.tell(|| Event::Called {
            cause,
            parent: parent.map(|parent| parent.call),
            caller: query.sender,
            callee: query.receiver,
            method: query.method.clone(),
            arg: query.arg.clone(),
            cycles: Cycles::ZERO,
        });
        let answer = match (query.receiver, self.state.canister(query.receiver)) {
            (MANAGEMENT, _) => management::query(self.state, &query),
            (id, None) => {
                if self.state.route(id).is_some_and(|host| host != self.state.spec.index) {
                    self.scope.tell(|| Event::Unreachable { cause });
                }
                Err(not_found(id))
            }
            (_, Some(canister)) => match self.find_method(&canister, &query.method) {
                Ok((code, kind, entry)) => {
                    let message = MessageView {
                        caller_info: query.sender_info,
                        input: Some(Ok(query.arg)),
                        certificate: query.certificate,
                        ..MessageView::from(query.sender)
                    };
                    self.serve(
                        Frame { canister: &canister, code, cause, message },
                        kind,
                        entry,
                        depth,
                    )?
                }
                Err(reject) => Err(reject),
            },
        };
        Ok(self.answered(cause, answer))
    }

    fn answered(&mut self, cause: Cause, answer: Answer) -> Answer {
        self.scope.conclude(cause, answer.clone(), Cycles::ZERO);
        answer
    }

    fn find_method(
        &self,
        canister: &Canister,
        name: &str,
    ) -> Result<(Code, MethodKind, Entry), Reject> {
        let id = canister.id;
        if let Status::Stopped = canister.status {
            return Err(ErrorCode::CanisterStopped.reject(format!(
                "Canister {id} is stopped and therefore does not have a CallContextManager"
            )));
        }
        let code = canister.code.clone().ok_or_else(|| Error::NoModule.into_reject(id))?;
        let method = code.module.method(name).filter(|(kind, _)| *kind != MethodKind::Update);
        let (kind, entry) = method
            .ok_or_else(|| Error::MethodNotFound(MethodKind::Query, name.into()).into_reject(id))?;
        if canister.account.shortfall(Cycles::ZERO, &self.state.spec.fees).is_some() {
            return Err(ErrorCode::CanisterOutOfCycles.reject(format!(
                "Canister {id} is unable to process query calls because it's frozen. Please top \
                 up the canister with cycles and try again."
            )));
        }
        canister.check_still_running()?;
        Ok((code, kind, entry))
    }

    /// Runs a method, then its calls one at a time and depth first, until something answers.
    fn serve(
        &mut self,
        mut frame: Frame,
        kind: MethodKind,
        entry: Entry,
        depth: usize,
    ) -> Result<Answer, Abort> {
        let id = frame.canister.id;
        let context =
            if kind == MethodKind::Query { Context::Query } else { Context::CompositeQuery };
        let mut result = self.run(&mut frame, context, entry)?;
        frame.message.certificate = None;
        let mut calls = VecDeque::new();
        loop {
            let error = match result {
                Ok(Changes { answer: Some(answer), .. }) => return Ok(answer),
                Ok(changes) => {
                    for call in changes.calls {
                        let foresee = || self.runner.foresee(Query::of(&call, id));
                        let ticket = (!calls.is_empty()).then(foresee).flatten();
                        calls.push_back((call, ticket));
                    }
                    None
                }
                Err(error) => Some(error),
            };
            let Some((call, ticket)) = calls.pop_front() else {
                let silence = || {
                    let text = format!("Canister {id} did not produce a response");
                    ErrorCode::CanisterDidNotReply.reject(text)
                };
                return Ok(Err(error.map_or_else(silence, |error| error.into_reject(id))));
            };
            ticket.map_or(Ok(()), |ticket| self.runner.reach(ticket))?;
            result = self.call_and_call_back(&mut frame, call, depth)?;
        }
    }

    fn call_and_call_back(
        &mut self,
        frame: &mut Frame,
        call: OutgoingCall,
        depth: usize,
    ) -> Result<Result<Changes, Error>, Abort> {
        self.check_limits(depth)?;
        self.calls_made += 1;
        let query = Query::of(&call, frame.canister.id);
        let cause = frame.cause.child(frame.canister.id, self.calls_made);
        let answer = self.call(query, cause, Some(frame.cause), depth + 1)?;
        self.instructions_left = self.instructions_left.saturating_sub(NESTED_CALL_OVERHEAD);
        self.check_limits(depth)?;

        let (context, closure) = match answer {
            Ok(_) => (Context::CompositeReply, call.on_reply),
            Err(_) => (Context::CompositeReject, call.on_reject),
        };
        frame.message.input = Some(answer);
        Ok(match (self.run(frame, context, Entry::Callback(closure))?, call.on_cleanup) {
            (Err(error), Some(cleanup)) => {
                match self.run(frame, Context::CompositeCleanup, Entry::Callback(cleanup))? {
                    Ok(_) => Err(error),
                    Err(also) => Err(Error::Cleanup(error.into(), also.into())),
                }
            }
            (result, _) => result,
        })
    }

    fn check_limits(&self, depth: usize) -> Result<(), Abort> {
        let (code, limit) = match (depth, self.instructions_left) {
            (MAX_DEPTH.., _) => (ErrorCode::QueryCallGraphTooDeep, "maximum call depth"),
            (_, 0) => (ErrorCode::QueryCallGraphTotalInstructionLimitExceeded, "instruction limit"),
            _ => return Ok(()),
        };
        Err(Abort::Limit(code.reject(format!("Composite query calls exceeded the {limit}."))))
    }

    fn run(
        &mut self,
        frame: &mut Frame,
        context: Context,
        entry: Entry,
    ) -> Result<Result<Changes, Error>, Abort> {
        let spec = &self.state.spec;
        let invocation = Invocation {
            context,
            subnet: spec.clone(),
            time: self.state.time,
            canister: frame.canister.view(),
            message: frame.message.clone(),
            budget: Budget::new(spec.limits.query.min(self.instructions_left), BREATH),
            room: self.state.room(1),
        };
        let Code { module, state, .. } = &frame.code;
        let mut outcome = self.runner.run(&Step { module, state, entry, invocation })?;
        self.scope.ran(&mut outcome, context, frame.cause, frame.canister.id, false);
        self.instructions_left -= outcome.instructions;
        frame.message.earlier_instructions += outcome.instructions;
        if let Ok(changes) = &mut outcome.result
            && context.keeps_memory()
        {
            frame.code.state = std::mem::take(&mut changes.state);
        }
        Ok(outcome.result)
    }
}
