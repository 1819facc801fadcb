//! Calls from users: the check that one node makes on submission, and induction from a block.

use cannery_engine::{Budget, Context, Engine, Error, Hook, Invocation, MessageView, MethodKind};
use cannery_protocol::{
    Blob, Cause, Cycles, ErrorCode, Ingress, MANAGEMENT, Principal, Reject, SubnetKind,
};

use crate::call::Call;
use crate::canister::inputs::{Input, Source};
use crate::canister::{Canister, not_found};
use crate::event::Event;
use crate::execution::composite_query_in_replicated_mode;
use crate::history::{IngressRecord, IngressStatus};
use crate::management::Command;
use crate::migration::Notice;
use crate::query::Step;
use crate::scope::Scope;
use crate::state::State;
use crate::stream::Entry;

const HISTORY_CAPACITY: usize = 600_000;

/// The canister that a request must be addressed through, unless any will do.
pub fn effective_canister(receiver: Principal, method: &str, arg: &[u8]) -> Option<Principal> {
    match receiver {
        MANAGEMENT => Command::decode(method, arg).ok()?.subject(),
        canister => Some(canister),
    }
}

/// The id whose subnet a user's call must go to, unless any will do.
pub fn address_of(receiver: Principal, method: &str, arg: &[u8]) -> Option<Principal> {
    match (receiver == MANAGEMENT).then(|| Command::decode(method, arg)) {
        Some(Ok(Command::ProvisionalCreate(creation))) => creation.specified_id,
        Some(command) => command.ok()?.subject(),
        None => Some(receiver),
    }
}

/// Who pays for an ingress message, and what it is if it is for the management canister.
fn classify(ingress: &Ingress) -> Result<(Option<Principal>, Option<Command>), Reject> {
    if ingress.receiver != MANAGEMENT {
        return Ok((Some(ingress.receiver), None));
    }
    let command = Command::from_user(&ingress.method, &ingress.arg)?;
    Ok((command.ingress_payer(&ingress.arg), Some(command)))
}

impl State {
    /// Whether a node would take the message. This is not replicated, and changes nothing.
    pub fn admit(
        &self,
        ingress: &Ingress,
        engine: &Engine,
        on_print: &mut dyn FnMut(Blob),
    ) -> Result<(), Reject> {
        let (payer, command) = classify(ingress)?;
        if let Some(id) = payer {
            let Some(payer) = &self.canister(id) else { return Err(not_found(id)) };
            let fee = self.spec.fees.ingress(ingress.envelope_bytes);
            payer.can_afford(fee, ingress.sender, &self.spec.fees)?;
            if command.is_none() {
                return self.inspect(payer, ingress, engine, on_print);
            }
        }
        command.expect("a canister pays for its own ingress").admit(self, ingress)
    }

    fn inspect(
        &self,
        canister: &Canister,
        ingress: &Ingress,
        engine: &Engine,
        on_print: &mut dyn FnMut(Blob),
    ) -> Result<(), Reject> {
        canister.check_running()?;
        let Some(code) = &canister.code else {
            let code = ErrorCode::CanisterWasmModuleNotFound;
            return Err(code.reject("Requested canister has no wasm module"));
        };
        if let Some((MethodKind::CompositeQuery, _)) = code.module.method(&ingress.method) {
            return Err(composite_query_in_replicated_mode());
        }
        let Some(entry) = code.module.hook(Hook::InspectMessage) else { return Ok(()) };
        let limit = self.spec.limits.inspect;
        let invocation = Invocation {
            context: Context::Inspect,
            subnet: self.spec.clone(),
            time: self.time,
            canister: canister.view(),
            message: MessageView {
                caller_info: ingress.sender_info.clone(),
                method: Some(ingress.method.clone()),
                input: Some(Ok(ingress.arg.clone())),
                ..MessageView::from(ingress.sender)
            },
            budget: Budget::new(limit, limit),
            room: self.room(1),
        };
        let step = Step { module: &code.module, state: &code.state, entry, invocation };
        let outcome = step.run(engine, &mut || true).expect("nothing interrupts it");
        outcome.prints.into_iter().for_each(on_print);
        let accepted = |changes: cannery_engine::Changes| {
            changes.message_accepted.then_some(()).ok_or(Error::NotAccepted)
        };
        outcome.result.and_then(accepted).map_err(|error| error.into_reject(canister.id))
    }

    pub(crate) fn induct_ingress(&mut self, ingress: &Ingress, scope: &mut Scope) {
        let cause = Cause::root(MANAGEMENT, self.ingress_count);
        self.ingress_count += 1;
        self.take_ingress(cause, ingress, scope);
    }

    /// Queues a call, or sends it after a canister that has moved since it was admitted.
    pub(crate) fn take_ingress(&mut self, cause: Cause, ingress: &Ingress, scope: &mut Scope) {
        let classified = classify(ingress);
        let subject = match &classified {
            Ok((_, Some(command))) => command.subject(),
            _ => None,
        };
        let effective_canister = Some(ingress.receiver).filter(|&id| id != MANAGEMENT).or(subject);
        if let Some(id) = effective_canister.filter(|_| self.links.len() > 1) {
            if let Some(migration) = self.migration.as_mut().filter(|it| it.holds(id)) {
                return migration.parked_ingress.push_back((cause, ingress.clone()));
            }
            if let Some(host) = self.route(id).filter(|&host| host != self.spec.index) {
                let notice = Notice::Ingress(cause, ingress.clone().into());
                return self.links[host].push(Entry::Notice(notice), self.time);
            }
        }
        if let Some(id) = ingress.request_id {
            if self.history.records.contains_key(&id) {
                return;
            }
            let record = IngressRecord {
                sender: ingress.sender,
                receiver: ingress.receiver,
                effective_canister,
                address: ingress.address,
                status: IngressStatus::Received,
                expiry: ingress.expiry,
            };
            self.history.records.insert(id, record);
        }
        scope.tell(|| Event::from_user(cause, ingress));
        let call = Call { subject, ..Call::from_user(cause, ingress) };
        let origin = call.origin.clone();
        let queued = classified
            .and_then(|(payer, _)| self.enqueue(call, payer, ingress.envelope_bytes, scope));
        if let Err(reject) = queued {
            scope.answer(&origin, Err(reject), Cycles::ZERO);
        }
    }

    fn enqueue(
        &mut self,
        call: Call,
        payer: Option<Principal>,
        bytes: u64,
        scope: &mut Scope,
    ) -> Result<(), Reject> {
        if self.history.records.len() > HISTORY_CAPACITY && self.spec.kind != SubnetKind::System {
            return Err(ErrorCode::IngressHistoryFull
                .reject(format!("Maximum ingress history capacity {HISTORY_CAPACITY} reached")));
        }
        let mut call = Some(call);
        if let Some(payer) = payer {
            let deliver = |canister: &mut Canister, scope: &mut Scope| {
                let origin = &call.as_ref().expect("not yet delivered").origin;
                canister.pay_for_ingress(bytes, origin, scope)?;
                if let Some(call) = call.take_if(|call| call.origin.callee == payer) {
                    canister.check_running()?;
                    canister.inputs.push(Input::Call(call), Source::Ingress);
                }
                Ok(())
            };
            self.update(payer, scope, deliver).unwrap_or_else(|| Err(not_found(payer)))?;
        }
        if let Some(call) = call {
            self.management.inputs.push(Input::Call(call), Source::Ingress);
        }
        Ok(())
    }
}
