//! Applies what an execution did to its canister, and decides what its caller hears.

use cannery_engine::{Changes, Context, Error, Outcome, OutgoingCall, Room};
use cannery_protocol::{
    Answer, Cause, ErrorCode, Fee, MANAGEMENT, MAX_REPLY, Message, Request, Usage,
};

use super::{Execution, Ran, for_caller, prepaid_up_to};
use crate::call::Route;
use crate::canister::Canister;
use crate::canister::calls::{CallContext, Callback};
use crate::canister::inputs::Source;
use crate::event::Credit;
use crate::management;
use crate::scope::Scope;

impl Canister {
    /// Returns the instructions used.
    pub(super) fn finish(
        &mut self,
        Execution { number, context: mut call, prepaid, limit, .. }: Execution,
        Ran { context, outcome, cleanup }: Ran,
        room: &mut Room,
        scope: &mut Scope,
    ) -> u64 {
        let (cause, before) = (call.origin.cause, self.footprint());
        let (mut used, mut pages) = (outcome.instructions, outcome.readings.pages);
        let mut error = match self.record(outcome, context, cause, scope) {
            Ok(changes) => {
                self.apply(changes, number, &mut call, scope);
                None
            }
            Err(error) => Some(error),
        };
        if let Some(cleanup) = cleanup {
            used += cleanup.instructions;
            pages += cleanup.readings.pages;
            match self.record(*cleanup, Context::Cleanup, cause, scope) {
                Ok(changes) => self.apply(changes, number, &mut call, scope),
                Err(also) => error = error.map(|first| Error::Cleanup(first.into(), also.into())),
            }
        }
        let unused = scope.spec.fees.instructions(limit.saturating_sub(used), self.is_wasm64());
        self.refund(Fee::Instructions, unused.min(prepaid), cause, scope);
        let prepaid = prepaid_up_to(context == Context::ReplicatedQuery);
        let usage = Usage::execution(used, (pages, scope.spec.profile), self.is_wasm64(), prepaid);
        scope.used(cause, self.id, usage);
        self.pay_deferred_fees(scope);
        call.instructions += used;
        scope.transactions += 1;
        self.close_or_keep(number, call, error, scope);

        self.refresh();
        let [memory, messages, calls] = self.footprint();
        let grown = memory.saturating_sub(before[0]);
        room.subnet_bytes += grown;
        room.memory_bytes = room.memory_bytes.saturating_sub(grown);
        room.message_bytes = room.message_bytes.saturating_sub(messages.saturating_sub(before[1]));
        room.calls = room.calls.saturating_sub(calls.saturating_sub(before[2]));
        used
    }

    /// What the canister takes of the subnet's memory, message memory and callbacks.
    fn footprint(&self) -> [u64; 3] {
        [self.account.allocated_bytes(), self.calls.guaranteed_bytes(), self.calls.callbacks()]
    }

    /// Keeps what outlives even a failure: the log, and the account of what ran.
    fn record(
        &mut self,
        mut outcome: Outcome,
        context: Context,
        cause: Cause,
        scope: &mut Scope,
    ) -> Result<Changes, Error> {
        scope.ran(&mut outcome, context, cause, self.id, true);
        self.append_log(outcome.log);
        outcome.result
    }

    fn apply(&mut self, changes: Changes, number: u64, call: &mut CallContext, scope: &mut Scope) {
        let cause = call.origin.cause;
        self.credit(Credit::Received, call.cycles.take(changes.accepted), cause, scope);
        self.credit(Credit::Minted, changes.minted, cause, scope);
        self.account.reserved += self.account.balance.take(changes.reserved);
        self.charge(Fee::Burned, changes.burned, Some(cause), scope);
        for outgoing in changes.calls {
            call.open_calls += 1;
            self.send(outgoing, number, cause, scope);
        }
        if let Some(answer) = changes.answer {
            self.answer_context(call, answer, scope);
        }
        self.keep(changes.state, changes.certified_data, changes.timer);
        self.version += 1;
        self.add_heap_delta(changes.changed_bytes, scope);
    }

    fn send(&mut self, call: OutgoingCall, context: u64, parent: Cause, scope: &mut Scope) {
        let cause = parent.child(self.id, self.calls.next_number());
        let request = Request {
            cause,
            receiver: call.callee,
            method: call.method,
            arg: call.arg.into(),
            cycles: self.account.balance.take(call.cycles),
            deadline: call.deadline,
        };
        scope.called(&request, parent);
        self.charge(Fee::Transmission, call.prepaid_transmission, Some(parent), scope);
        self.charge(Fee::Instructions, call.prepaid_execution, Some(parent), scope);
        scope.used(parent, self.id, Usage::Request { bytes: request.payload_bytes() });
        self.calls.register(Callback {
            cause,
            context,
            callee: call.callee,
            deadline: call.deadline,
            on_reply: call.on_reply,
            on_reject: call.on_reject,
            on_cleanup: call.on_cleanup,
            prepaid_execution: call.prepaid_execution,
            prepaid_response: scope.spec.fees.call_bytes(MAX_REPLY),
            has_response: false,
        });
        let routable = match request.receiver {
            MANAGEMENT => management::check_outgoing(&request, self.version, &scope.spec),
            _ => Ok(()),
        };
        match routable {
            Ok(()) => scope.outbox.push(Message::Request(request)),
            Err(reject) => self.receive(request.bounce(reject), Source::Local, scope),
        }
    }

    fn answer_context(&mut self, call: &mut CallContext, answer: Answer, scope: &mut Scope) {
        call.answered = true;
        self.answer(&call.origin, answer, std::mem::take(&mut call.cycles), scope);
    }

    /// While a call of its own is open, a context may yet answer, so even a trap is not reported.
    pub(super) fn close_or_keep(
        &mut self,
        number: u64,
        mut call: CallContext,
        error: Option<Error>,
        scope: &mut Scope,
    ) {
        if call.open_calls > 0 {
            if !call.answered {
                scope.processing(&call.origin);
            }
            self.calls.contexts.insert(number, call);
        } else if !call.answered {
            let silent = |text: String| Err(ErrorCode::CanisterDidNotReply.reject(text));
            let answer = match (error, &call.origin.route) {
                (Some(error), _) => Err(for_caller(error.into_reject(self.id), &call.origin)),
                (None, Route::System) => Ok(Default::default()),
                (None, Route::Canister { .. }) => silent("No response".into()),
                (None, Route::User { .. }) => {
                    silent(format!("Canister {} did not reply to the call", self.id))
                }
            };
            self.answer_context(&mut call, answer, scope);
        }
    }
}
