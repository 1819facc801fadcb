//! What work on one canister may know of the round, and where its effects on the rest collect.

use std::sync::Arc;

use cannery_engine::{Context, Outcome};
use cannery_protocol::{
    Answer, Cause, Cycles, Message, Principal, Request, RequestId, Response, SubnetSpec, Time,
    Usage,
};

use crate::call::{Origin, Route};
use crate::event::{Attention, Credit, Event, Observer, Round};
use crate::history::IngressStatus;

pub struct Scope {
    pub spec: Arc<SubnetSpec>,
    pub time: Time,
    pub height: u64,
    /// The output queues of all canisters, each in its order.
    pub outbox: Vec<Message>,
    pub statuses: Vec<(RequestId, IngressStatus)>,
    pub heap_delta: u64,
    /// Executions of messages and tasks.
    pub transactions: u64,
    /// Those of the round that ran one after another.
    pub instructions: u64,
    /// The next execution is to trap before it has done anything.
    pub is_doomed: bool,
    attention: Attention,
    events: Vec<Event>,
}

impl Scope {
    pub fn new(spec: Arc<SubnetSpec>, time: Time, height: u64, attention: Attention) -> Self {
        let (outbox, statuses, events) = Default::default();
        Self {
            spec,
            time,
            height,
            outbox,
            statuses,
            heap_delta: 0,
            transactions: 0,
            instructions: 0,
            is_doomed: false,
            attention,
            events,
        }
    }

    /// An empty scope in the same round, for work that runs apart or may be undone.
    pub fn branch(&self) -> Self {
        Self::new(self.spec.clone(), self.time, self.height, self.attention)
    }

    pub fn merge(&mut self, branch: Self) {
        self.outbox.extend(branch.outbox);
        self.statuses.extend(branch.statuses);
        self.heap_delta += branch.heap_delta;
        self.transactions += branch.transactions;
        self.events.extend(branch.events);
    }

    pub fn is_watched(&self) -> bool {
        self.attention == Attention::Everything
    }

    pub fn tell(&mut self, event: impl FnOnce() -> Event) {
        if self.is_watched() {
            self.events.push(event());
        }
    }

    /// For the answer to a call that no canister made, which a host must pass on.
    pub fn conclude(&mut self, cause: Cause, answer: Answer, refund: Cycles) {
        if self.attention != Attention::Nothing {
            self.events.push(Event::Answered { cause, answer, refund });
        }
    }

    pub fn report(&mut self, observer: &mut dyn Observer) {
        if !self.events.is_empty() {
            let (subnet, tariff) = (self.spec.index, self.spec.tariff());
            observer.observe(Event::Round(Round {
                subnet,
                tariff,
                height: self.height,
                time: self.time,
            }));
            self.events.drain(..).for_each(|event| observer.observe(event));
        }
    }

    /// Sends a call's answer on its way, with the cycles that its callee did not keep.
    pub fn answer(&mut self, origin: &Origin, answer: Answer, refund: Cycles) {
        let cause = origin.cause;
        match origin.route {
            // The caller may have stopped waiting, so this is told only when it arrives.
            Route::Canister { deadline } => {
                let response =
                    Response { cause, responder: origin.callee, answer, refund, deadline };
                return self.outbox.push(Message::Response(response));
            }
            Route::User { .. } => {
                self.set_status(origin, || IngressStatus::Answered(answer.clone()))
            }
            Route::System => {}
        }
        self.conclude(cause, answer, refund);
    }

    /// Notes that a call has begun and will be answered later.
    pub fn processing(&mut self, origin: &Origin) {
        self.set_status(origin, || IngressStatus::Processing);
    }

    fn set_status(&mut self, origin: &Origin, status: impl FnOnce() -> IngressStatus) {
        if let Route::User { request_id: Some(id), .. } = origin.route {
            self.statuses.push((id, status()));
        }
    }

    pub fn called(&mut self, request: &Request, parent: Cause) {
        self.tell(|| Event::Called {
            cause: request.cause,
            parent: Some(parent.call),
            caller: request.sender(),
            callee: request.receiver,
            method: request.method.clone(),
            arg: request.arg.clone(),
            cycles: request.cycles,
        });
    }

    /// Tells of an execution, and hands over what it printed.
    pub fn ran(
        &mut self,
        outcome: &mut Outcome,
        context: Context,
        cause: Cause,
        canister: Principal,
        may_commit: bool,
    ) {
        for text in outcome.prints.drain(..) {
            self.tell(|| Event::Printed { cause, canister, text });
        }
        let (instructions, failed) = (outcome.instructions, outcome.result.is_err());
        let committed = may_commit && !failed && context.keeps_memory();
        self.tell(|| {
            let readings = std::mem::take(&mut outcome.readings);
            Event::Ran { cause, canister, context, instructions, failed, committed, readings }
        });
    }

    pub fn used(&mut self, cause: Cause, canister: Principal, usage: Usage) {
        self.tell(|| Event::Used { cause, canister, usage });
    }

    pub fn credited(&mut self, cause: Cause, canister: Principal, credit: Credit, cycles: Cycles) {
        if cycles > Cycles::ZERO {
            self.tell(|| Event::Credited { cause, canister, credit, cycles });
        }
    }

    pub fn lose(&mut self, cause: Cause, cycles: Cycles) {
        if cycles > Cycles::ZERO {
            self.tell(|| Event::Lost { cause, cycles });
        }
    }
}
