//! A subnet with no rounds: it is handed one thing at a time, and hands back what that made it
//! send. Whoever drives it holds the messages in transit, and so chooses their order.

use std::sync::Arc;

use cannery_engine::Engine;
use cannery_protocol::{Cause, Ingress, MANAGEMENT, Message, Principal};

use crate::canister::Canister;
use crate::event::Observer;
use crate::outcall::Fetched;
use crate::scope::Scope;
use crate::state::State;

pub enum Stimulus<'a> {
    Ingress(Cause, &'a Ingress),
    Message(Message),
    /// A bounded wait ends now, whatever its deadline.
    TimeOut(Cause),
    /// The canister's timer, which is due, goes off.
    Timer(Principal),
    Fetched(&'a Fetched),
}

impl State {
    /// Runs all that the stimulus sets off here, short of delivering another message. Time stands
    /// still. With `is_doomed`, the first execution traps. Also returns the bytes written.
    pub fn react(
        &mut self,
        stimulus: Stimulus,
        is_doomed: bool,
        engine: &Engine,
        observer: &mut dyn Observer,
    ) -> (Vec<Message>, u64) {
        let scope = &mut self.scope(observer.attention());
        scope.is_doomed = is_doomed;
        match stimulus {
            Stimulus::Ingress(cause, ingress) => self.take_ingress(cause, ingress, scope),
            Stimulus::Message(Message::Response(response)) => self.respond(response, scope),
            Stimulus::Message(Message::Request(request)) => match self.check_delivery(&request) {
                Ok(()) => self.enqueue_request(request, scope),
                Err(reject) => scope.outbox.push(Message::Response(request.bounce(reject))),
            },
            Stimulus::TimeOut(cause) => {
                self.update(cause.call.issuer, scope, |caller, scope| {
                    caller.time_out(cause, scope)
                });
            }
            Stimulus::Timer(id) => _ = self.update(id, scope, |canister, _| canister.add_timer()),
            Stimulus::Fetched(fetched) => self.conclude_outcall(fetched, engine, scope),
        }
        self.run_to_rest(engine, scope);
        self.finish_stopping(scope);
        scope.report(observer);
        (std::mem::take(&mut scope.outbox), scope.heap_delta)
    }

    pub fn share(&self, id: Principal) -> Option<Arc<Canister>> {
        self.canisters.get(&id).cloned()
    }

    /// Puts in a canister's place what it became in another copy of this subnet.
    pub fn adopt(&mut self, mut canister: Canister) {
        self.remove(canister.id);
        self.agenda.relist(&mut canister, &self.spec, self.rent_collected_at);
        self.canisters.insert(canister.id, Arc::new(canister));
    }

    fn run_to_rest(&mut self, engine: &Engine, scope: &mut Scope) {
        while !(self.management.is_idle() && self.agenda.ready.is_empty()) {
            let mut budget = i64::MAX;
            self.resume_install(engine, &mut budget, scope);
            self.run_management(engine, &mut budget, scope);
            self.hand_over_signatures(scope);
            if let Some(&id) = self.agenda.ready.get_min() {
                let room = &mut self.room(1);
                self.update(id, scope, |canister, scope| canister.step(engine, room, scope));
            }
        }
    }

    pub fn due_timers(&self) -> Vec<Principal> {
        self.agenda.timers.due(self.time)
    }

    /// The calls with a deadline that have had no response yet.
    pub fn bounded_waits(&self) -> Vec<Cause> {
        let waiting = self.agenda.timeouts.due(cannery_protocol::Time::NEVER);
        waiting.iter().flat_map(|id| self.canisters[id].calls.bounded_waits()).collect()
    }

    /// Whether the caller would still take a response to this call.
    pub fn awaits(&self, cause: Cause) -> bool {
        let caller = self.canisters.get(&cause.call.issuer);
        caller
            .and_then(|it| it.calls.callback(cause))
            .is_some_and(|callback| !callback.has_response)
    }

    /// A hash of one canister, or for the management canister, of everything.
    pub fn fingerprint(&self, id: Principal) -> [u8; 32] {
        if id == MANAGEMENT {
            return self.hash();
        }
        let bytes = postcard::to_stdvec(&self.canisters.get(&id)).expect("it is plain data");
        blake3::hash(&bytes).into()
    }
}

impl Canister {
    pub fn timer(&self) -> Option<cannery_protocol::Time> {
        self.timer
    }

    /// The callees of its open calls.
    pub fn awaited(&self) -> impl Iterator<Item = Principal> {
        self.calls.awaited().keys().copied()
    }

    pub fn has_open_calls(&self) -> bool {
        self.calls.callbacks() > 0
    }
}
