//! Moves messages from output queues to input queues, and drops those that have waited too long.

use std::collections::BTreeSet;

use cannery_engine::RESPONSE_RESERVATION;
use cannery_protocol::{
    Cycles, ErrorCode, MANAGEMENT, MAX_REMOTE_REQUEST, Message, Principal, Reject, Request,
    Response,
};

use crate::call::{Call, Route};
use crate::canister::inputs::{Input, Source};
use crate::canister::{Canister, not_found};
use crate::management::Command;
use crate::policy::{Fate, Policy};
use crate::round::Runtime;
use crate::scope::Scope;
use crate::state::State;
use crate::stream::{Entry, Slice};

/// Pairs of sender and receiver with a request that is stuck. Later requests must not pass it.
type Stuck = BTreeSet<(Principal, Principal)>;

impl State {
    /// Between the iterations of a round, delivers what can go straight to a canister here.
    /// The rest stays in the outbox.
    pub(crate) fn induct_locally(&mut self, policy: &dyn Policy, scope: &mut Scope) {
        if scope.outbox.is_empty() {
            return;
        }
        let mut outbox = std::mem::take(&mut scope.outbox);
        outbox.sort_by_key(Message::sender);
        let mut stuck: Stuck = self.loopback.iter().filter_map(pair_of_request).collect();
        let mut left = Vec::new();
        for message in outbox {
            let is_direct = ![message.sender(), message.receiver()].contains(&MANAGEMENT);
            let deliverable = is_direct
                && match &message {
                    Message::Request(request) => self.check_delivery(request).is_ok(),
                    Message::Response(_) => self.is_here(message.receiver()),
                };
            match deliverable {
                true => left.extend(self.deliver(message, policy, &mut stuck, scope)),
                false => {
                    stuck.extend(pair_of_request(&message));
                    left.push(message);
                }
            }
        }
        scope.outbox.splice(..0, left);
    }

    /// One that is for elsewhere, or that the policy has other plans for, goes the usual way.
    pub(crate) fn deliver_answer(
        &mut self,
        answer: Message,
        policy: &dyn Policy,
        scope: &mut Scope,
    ) {
        match (policy.fate(&answer), answer) {
            (Fate::Deliver, Message::Response(response)) => self.respond(response, scope),
            (_, answer) => scope.outbox.push(answer),
        }
    }

    /// At the end of a round, whatever is left in the output queues enters a stream.
    pub(crate) fn build_streams(&mut self, scope: &mut Scope) {
        while !scope.outbox.is_empty() {
            for message in std::mem::take(&mut scope.outbox) {
                self.dispatch_message(message, scope);
            }
        }
        for (link, peer) in self.links.iter_mut().zip(&*self.spec.peers) {
            link.fill(peer.kind);
        }
    }

    pub(crate) fn dispatch_message(&mut self, message: Message, scope: &mut Scope) {
        match (self.destination(&message), message) {
            (Some((_, canister)), message) if self.is_held(canister) => self.park(message),
            (Some((to, _)), message) if to == self.spec.index => self.loopback.push_back(message),
            (Some(_), Message::Request(request))
                if request.payload_bytes() > MAX_REMOTE_REQUEST =>
            {
                let reject = ErrorCode::CanisterContractViolation.reject(format!(
                    "Canister {} violated contract: attempted to send a message of size {} \
                     exceeding the limit {MAX_REMOTE_REQUEST}",
                    request.sender(),
                    request.payload_bytes()
                ));
                self.respond(request.bounce(reject), scope);
            }
            (Some((to, _)), message) => self.links[to].push(Entry::Message(message), self.time),
            (None, Message::Request(request)) => self.respond(request.unroutable(), scope),
            (None, Message::Response(_)) => unreachable!("its call came from somewhere"),
        }
    }

    fn park(&mut self, message: Message) {
        self.migration.as_mut().expect("it is what holds it").parked.push_back(message);
    }

    /// Delivers the subnet's stream to itself, and what is new in the block's slices.
    pub(crate) fn induct_streams(&mut self, slices: &[Slice], runtime: Runtime, scope: &mut Scope) {
        for slice in slices {
            for entry in self.links[slice.from].take_in(slice) {
                match entry {
                    Entry::Notice(notice) => self.hear(notice, slice.from, runtime.engine, scope),
                    Entry::Message(message) if self.is_early(message, slice.from) => {
                        self.park(message.clone());
                    }
                    Entry::Message(message) => self.loopback.push_back(message.clone()),
                }
            }
        }
        let mut stuck = Stuck::new();
        for message in std::mem::take(&mut self.loopback) {
            let held = self.deliver(message, runtime.policy, &mut stuck, scope);
            self.loopback.extend(held);
        }
    }

    /// Whether it is to or from a canister's new home, and has come before the news of the move.
    fn is_early(&self, message: &Message, from: usize) -> bool {
        let sender = message.sender();
        self.is_migrating()
            && ((self.is_held(sender) && self.route(sender) != Some(from))
                || self.destination(message).is_some_and(|(_, canister)| self.is_held(canister)))
    }

    /// The messages that are on their way to a canister here.
    pub fn in_transit(&self) -> impl Iterator<Item = &Message> {
        self.loopback.iter()
    }

    /// Whether the policy would let any of those through.
    pub(crate) fn can_deliver(&self, policy: &dyn Policy) -> bool {
        let mut stuck = Stuck::new();
        self.loopback.iter().any(|message| {
            let pair = pair_of_request(message);
            let is_held =
                pair.is_some_and(|it| stuck.contains(&it)) || policy.fate(message) == Fate::Hold;
            stuck.extend(pair);
            !is_held
        })
    }

    /// Returns the message if it must wait.
    fn deliver(
        &mut self,
        message: Message,
        policy: &dyn Policy,
        stuck: &mut Stuck,
        scope: &mut Scope,
    ) -> Option<Message> {
        let pair = pair_of_request(&message);
        let fate = match pair {
            Some(pair) if stuck.contains(&pair) => Fate::Hold,
            _ => policy.fate(&message),
        };
        if fate == Fate::Hold {
            stuck.extend(pair);
            return Some(message);
        }
        if fate == Fate::TimeOut && message.deadline().is_some() {
            let responder = match &message {
                Message::Request(request) => request.receiver,
                Message::Response(response) => response.responder,
            };
            // It goes ahead of the callee's own response, also to a caller on another subnet.
            self.respond(Response::overdue(message.cause(), responder, message.deadline()), scope);
        }
        match message {
            Message::Response(response) => self.respond(response, scope),
            Message::Request(request) => match self.check_delivery(&request) {
                Err(reject) => self.respond(request.bounce(reject), scope),
                Ok(()) if fate == Fate::Reject => {
                    self.respond(request.bounce(queue_full(request.receiver)), scope);
                }
                Ok(()) => self.enqueue_request(request, scope),
            },
        }
        None
    }

    pub(crate) fn check_delivery(&self, request: &Request) -> Result<(), Reject> {
        let id = request.receiver;
        if id == MANAGEMENT {
            return Ok(());
        }
        let callee = self.canisters.get(&id).ok_or_else(|| not_found(id))?;
        callee.check_running()?;
        if !callee.calls.has_slot_for(request.sender()) {
            return Err(queue_full(id));
        }
        let bytes = request.payload_bytes().max(RESPONSE_RESERVATION);
        if request.deadline.is_none() && bytes > self.room(1).message_bytes {
            return Err(ErrorCode::CanisterOutOfMemory
                .reject(format!("Cannot induct request. Out of memory: requested {bytes}")));
        }
        Ok(())
    }

    pub(crate) fn enqueue_request(&mut self, request: Request, scope: &mut Scope) {
        let source = if self.is_here(request.sender()) { Source::Local } else { Source::Remote };
        let mut call = Call::from_canister(request);
        match call.origin.callee {
            MANAGEMENT => {
                call.subject =
                    Command::decode(&call.method, &call.arg).ok().and_then(|c| c.subject());
                self.management.inputs.push(Input::Call(call), source);
            }
            callee => {
                self.update(callee, scope, |callee, _| {
                    callee.calls.owe(&call.origin);
                    callee.inputs.push(Input::Call(call), source);
                });
            }
        }
    }

    fn is_here(&self, canister: Principal) -> bool {
        self.links.len() == 1 || self.hosts(canister)
    }

    pub(crate) fn respond(&mut self, response: Response, scope: &mut Scope) {
        let Response { cause, refund, .. } = response;
        if !self.is_here(cause.call.issuer) {
            return scope.outbox.push(Message::Response(response));
        }
        let is_local = self.canisters.contains_key(&response.responder);
        let source = if is_local { Source::Local } else { Source::Remote };
        let receive =
            |caller: &mut Canister, scope: &mut Scope| caller.receive(response, source, scope);
        // A caller whose bounded wait timed out may since have been deleted.
        if self.update(cause.call.issuer, scope, receive).is_none() {
            scope.lose(cause, refund);
        }
    }

    pub(crate) fn time_out_messages(&mut self, scope: &mut Scope) {
        for id in self.agenda.timeouts.due(self.time) {
            self.update(id, scope, |canister, scope| {
                while let Some((time, cause)) = canister.calls.next_timeout()
                    && time <= scope.time
                {
                    canister.time_out(cause, scope);
                }
            });
        }
    }

    /// Execution never starts after a call's expiry or deadline.
    pub(crate) fn drop_stale_calls(&mut self, scope: &mut Scope) {
        for call in self.management.inputs.take_stale_calls(self.time) {
            drop_call(&call, scope);
        }
        let has_stale =
            |id: &&Principal| self.canisters[*id].inputs.may_hold_stale_calls(self.time);
        let waiting = self.agenda.ready.iter().chain(self.management.installing());
        for id in waiting.filter(has_stale).copied().collect::<Vec<_>>() {
            self.update(id, scope, |canister, scope| {
                for call in canister.inputs.take_stale_calls(scope.time) {
                    canister.calls.discharge(&call.origin);
                    drop_call(&call, scope);
                }
            });
        }
    }

    /// Drops the largest queued bounded-wait messages until the rest fit the subnet's memory.
    pub(crate) fn shed_best_effort_messages(&mut self, scope: &mut Scope) {
        while self.agenda.usage.best_effort_bytes > self.spec.limits.best_effort_bytes {
            let largest = |id: &Principal| {
                let sizes = self.canisters[id].inputs.iter().map(Input::best_effort_bytes);
                sizes.max().map(|bytes| (bytes, *id))
            };
            let waiting = self.agenda.ready.iter().chain(self.management.installing());
            let Some((bytes, id)) = waiting.filter_map(largest).max() else { return };
            self.update(id, scope, |canister, scope| shed(canister, bytes, scope));
        }
    }
}

fn shed(canister: &mut Canister, bytes: u64, scope: &mut Scope) {
    let mut found = false;
    let first_of_that_size =
        |input: &Input| input.best_effort_bytes() == bytes && !std::mem::replace(&mut found, true);
    match canister.inputs.take(first_of_that_size).pop() {
        Some(Input::Call(call)) => {
            canister.calls.discharge(&call.origin);
            drop_call(&call, scope);
        }
        Some(Input::Response(response)) => {
            scope.lose(response.cause, response.refund);
            let answer = Err(ErrorCode::ResponseDropped.reject("Response was dropped."));
            // With no deadline it counts for no memory, and cannot be shed again.
            let stand_in = Response { answer, refund: Cycles::ZERO, deadline: None, ..response };
            canister.inputs.push(Input::Response(stand_in), Source::Local);
        }
        None => {}
    }
}

/// A user is told. A canister is not: its own deadline will tell it.
fn drop_call(call: &Call, scope: &mut Scope) {
    let Route::User { request_id, .. } = call.origin.route else {
        return scope.lose(call.origin.cause, call.cycles);
    };
    let name = request_id.map_or(String::new(), |id| format!(" 0x{}", hex::encode(id)));
    let text = format!("Ingress message{name} timed out waiting to start executing.");
    scope.answer(&call.origin, Err(ErrorCode::IngressMessageTimeout.reject(text)), Cycles::ZERO);
}

fn pair_of_request(message: &Message) -> Option<(Principal, Principal)> {
    matches!(message, Message::Request(_)).then(|| (message.sender(), message.receiver()))
}

fn queue_full(canister: Principal) -> Reject {
    ErrorCode::CanisterQueueFull.reject(format!("Canister {canister} input queue is full"))
}
