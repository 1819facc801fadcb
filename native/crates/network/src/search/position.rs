//! The network between two message executions, and what mainnet could do next.

use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_protocol::{Answer, CallId, Cause, ErrorCode, Ingress, MANAGEMENT, Message, Principal};
use cannery_subnet::{Canister, Event, Fetched, Observer, State, Stimulus, address_of};
use serde::{Deserialize, Serialize};

use super::memo::{Effect, Input, Memo, Occasion, Remembered};
use super::trial::PROBE;
use super::{Call, Scenario};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Injected {
    Reject,
    Timeout,
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub what: What,
    pub fault: Option<Injected>,
    /// The one canister that it can change. For the management canister, that is any.
    pub actor: Principal,
    /// The user's call or the timer that it goes back to.
    pub root: CallId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum What {
    Ingress(usize),
    /// With a timeout, it is dropped, which can happen only once its caller has given up.
    Request(CallId),
    Response(CallId),
    GiveUp(Cause),
    Timer,
}

#[derive(Clone)]
pub struct Position {
    pub states: Vec<Arc<State>>,
    /// Oldest first.
    transit: Vec<Arc<InTransit>>,
    unsent: Vec<usize>,
    /// For each of the scenario's calls.
    pub answers: Vec<Option<Answer>>,
    /// For the call that is being tried out.
    pub(super) probed: Option<Answer>,
    /// Of the canisters that have changed.
    fingerprints: BTreeMap<Principal, [u8; 32]>,
    pub faults: usize,
    /// The roots of the calls that those fell on.
    pub struck: Vec<CallId>,
    pub steps: usize,
}

pub(super) struct Step<'a> {
    pub subnet: usize,
    pub actor: Principal,
    pub stimulus: Stimulus<'a>,
    /// Only for a step that can change nothing but its actor, and so can be remembered.
    pub input: Option<Input>,
    pub is_doomed: bool,
}

struct InTransit {
    message: Message,
    subnet: usize,
    actor: Principal,
    hash: [u8; 32],
}

impl Choice {
    /// Whether taking both gives the same in either order. Faults share a budget.
    pub fn commutes_with(&self, other: &Self) -> bool {
        self.actor != other.actor
            && ![self.actor, other.actor].contains(&MANAGEMENT)
            && !(self.counts_as_fault() && other.counts_as_fault())
    }

    /// Dropping a request only completes the timeout that allowed it.
    pub fn counts_as_fault(&self) -> bool {
        self.fault.is_some()
            && (self.fault, matches!(self.what, What::Request(_)))
                != (Some(Injected::Timeout), true)
    }
}

impl Position {
    pub fn start(scenario: &Scenario) -> Self {
        Self {
            states: scenario.states.clone(),
            transit: Vec::new(),
            unsent: (0..scenario.calls.len()).collect(),
            answers: vec![None; scenario.calls.len()],
            probed: None,
            fingerprints: BTreeMap::new(),
            faults: 0,
            struck: Vec::new(),
            steps: 0,
        }
    }

    pub(super) fn without_calls(&self) -> Self {
        Self { unsent: Vec::new(), ..self.clone() }
    }

    /// Two positions with the same key have the same futures.
    pub fn key(&self) -> [u8; 32] {
        let mut messages: Vec<_> = self.transit.iter().map(|it| it.hash).collect();
        messages.sort_unstable();
        let whole =
            (&self.fingerprints, messages, &self.unsent, &self.answers, self.faults, self.steps);
        blake3::hash(&postcard::to_stdvec(&whole).expect("it is plain data")).into()
    }

    pub fn message(&self, what: What) -> Option<&Message> {
        self.place(what).map(|place| &self.transit[place].message)
    }

    fn place(&self, what: What) -> Option<usize> {
        self.transit.iter().position(|it| it.what() == what)
    }

    fn awaits(&self, cause: Cause) -> bool {
        self.states.iter().any(|state| state.awaits(cause))
    }

    /// Those with no fault come first, the oldest leading. With none of those, the network is quiet.
    pub fn choices(&self, scenario: &Scenario, faults: &[Injected]) -> Vec<Choice> {
        let mut choices: Vec<_> =
            self.unsent.iter().map(|&call| ingress_choice(scenario, call)).collect();
        let mut faulty = Vec::new();
        for (place, it) in self.transit.iter().enumerate() {
            let choice = |fault| Choice {
                what: it.what(),
                fault,
                actor: it.actor,
                root: it.message.cause().root,
            };
            let is_request = matches!(it.message, Message::Request(_));
            let is_next =
                !is_request || !self.transit[..place].iter().any(|other| other.goes_before(it));
            choices.extend(is_next.then(|| choice(None)));
            let is_possible = |fault: &&Injected| match fault {
                Injected::Reject => is_request && self.awaits(it.message.cause()),
                Injected::Timeout => is_request && !self.awaits(it.message.cause()),
                Injected::Trap => is_next && it.message.receiver() != MANAGEMENT,
            };
            faulty.extend(faults.iter().filter(is_possible).map(|&fault| choice(Some(fault))));
        }
        for state in &self.states {
            let root = |issuer| CallId { issuer, number: 0 };
            let timer = |actor| Choice { what: What::Timer, fault: None, actor, root: root(actor) };
            choices.extend(state.due_timers().into_iter().map(timer));
            if faults.contains(&Injected::Timeout) {
                faulty.extend(state.bounded_waits().into_iter().map(|cause| Choice {
                    what: What::GiveUp(cause),
                    fault: Some(Injected::Timeout),
                    actor: cause.call.issuer,
                    root: cause.root,
                }));
            }
        }
        choices.append(&mut faulty);
        choices
    }

    pub(super) fn oldest(&self, scenario: &Scenario) -> Option<Choice> {
        self.choices(scenario, &[]).first().copied()
    }

    /// Returns the canister that it was for.
    pub fn take(
        &mut self,
        scenario: &Scenario,
        choice: Choice,
        observer: &mut dyn Observer,
    ) -> Principal {
        self.take_with(scenario, choice, observer, None);
        choice.actor
    }

    /// What the memo knows is not run again, and so not observed.
    pub(super) fn take_with(
        &mut self,
        scenario: &Scenario,
        choice: Choice,
        observer: &mut dyn Observer,
        memo: Option<&mut Memo>,
    ) {
        let Choice { what, fault, actor, .. } = choice;
        self.steps += 1;
        self.faults += usize::from(choice.counts_as_fault());
        self.struck.extend(choice.counts_as_fault().then_some(choice.root));
        let host = |id| self.states.iter().position(|state| state.hosts(id)).unwrap_or(0);
        let (subnet, stimulus, input) = match what {
            What::Ingress(call) => {
                self.unsent.retain(|&other| other != call);
                let Call { subnet, cause, ingress } = &scenario.calls[call];
                let input = (ingress.receiver != MANAGEMENT).then_some(Input::Call(call));
                (*subnet, Stimulus::Ingress(*cause, ingress), input)
            }
            What::GiveUp(cause) => (host(actor), Stimulus::TimeOut(cause), None),
            What::Timer => (host(actor), Stimulus::Timer(actor), None),
            What::Request(_) | What::Response(_) => {
                let it = self.transit.remove(self.place(what).expect("it was among the choices"));
                let input =
                    (it.message.receiver() != MANAGEMENT).then_some(Input::Message(it.hash));
                match (&it.message, fault) {
                    (Message::Request(request), Some(Injected::Reject)) => {
                        let text = format!("Canister {} input queue is full", request.receiver);
                        let bounced = request.bounce(ErrorCode::CanisterQueueFull.reject(text));
                        return self.send(it.subnet, Message::Response(bounced));
                    }
                    (_, Some(Injected::Timeout)) => return,
                    (message, _) => (it.subnet, Stimulus::Message(message.clone()), input),
                }
            }
        };
        let is_doomed = fault == Some(Injected::Trap);
        self.run(scenario, Step { subnet, actor, stimulus, input, is_doomed }, observer, memo);
        if let What::GiveUp(_) = what {
            let transit = std::mem::take(&mut self.transit);
            self.transit =
                transit.into_iter().filter(|it| !self.is_unwanted(&it.message)).collect();
        }
    }

    pub(super) fn run(
        &mut self,
        scenario: &Scenario,
        Step { subnet, actor, stimulus, input, is_doomed }: Step,
        observer: &mut dyn Observer,
        memo: Option<&mut Memo>,
    ) {
        let fingerprints = [actor, MANAGEMENT].map(|id| self.fingerprints.get(&id).copied());
        let memo = memo.zip(input.map(|input| Occasion { actor, fingerprints, input, is_doomed }));
        let (effect, fingerprint) = match memo.as_ref().and_then(|(memo, key)| memo.get(key)) {
            Some(Remembered { effect, canister, fingerprint }) => {
                Arc::make_mut(&mut self.states[subnet]).adopt(Canister::clone(canister));
                (effect.clone(), *fingerprint)
            }
            None => {
                let effect = self.react(scenario, subnet, stimulus, is_doomed, observer);
                let (state, fingerprint) = (&self.states[subnet], self.fingerprint(subnet, actor));
                if let Some(((memo, key), canister)) = memo.zip(state.share(actor)) {
                    memo.keep(key, Remembered { effect: effect.clone(), canister, fingerprint });
                }
                (effect, fingerprint)
            }
        };
        self.fingerprints.insert(actor, fingerprint);
        effect.sent.into_iter().for_each(|message| self.send(subnet, message));
        for (number, answer) in effect.answers {
            match scenario.calls.iter().position(|call| call.cause.call.number == number) {
                Some(call) => self.answers[call] = Some(answer),
                None if number == PROBE => self.probed = Some(answer),
                None => {}
            }
        }
    }

    fn fingerprint(&self, subnet: usize, actor: Principal) -> [u8; 32] {
        if actor != MANAGEMENT {
            return self.states[subnet].fingerprint(actor);
        }
        // It has one entry for all subnets, which must not forget what it did on the others.
        let mut hasher = blake3::Hasher::new();
        self.states.iter().for_each(|state| _ = hasher.update(&state.fingerprint(actor)));
        hasher.finalize().into()
    }

    fn react(
        &mut self,
        scenario: &Scenario,
        subnet: usize,
        stimulus: Stimulus,
        is_doomed: bool,
        next: &mut dyn Observer,
    ) -> Effect {
        let (state, mut watch) =
            (Arc::make_mut(&mut self.states[subnet]), Watch { answers: Vec::new(), next });
        let (Scenario { engine, mock, .. }, first_new) = (scenario, state.outcalls_made());
        let (mut sent, written_bytes) = state.react(stimulus, is_doomed, engine, &mut watch);
        // An outcall is fetched at once. When its response arrives is a choice like any other.
        for outcall in state.outcalls(first_new).cloned().collect::<Vec<_>>() {
            if let Some(fetches) = mock.as_ref().and_then(|mock| mock(&outcall)) {
                let fetched = Fetched::new(outcall.id, outcall.nodes, &fetches);
                sent.extend(state.react(Stimulus::Fetched(&fetched), false, engine, &mut watch).0);
            }
        }
        Effect { sent, answers: watch.answers, written_bytes }
    }

    /// A response to a caller that has given up would change nothing.
    fn is_unwanted(&self, message: &Message) -> bool {
        matches!(message, Message::Response(response) if !self.awaits(response.cause))
    }

    fn send(&mut self, from: usize, message: Message) {
        match (self.states[from].destination(&message), message) {
            (_, message) if self.is_unwanted(&message) => {}
            (Some((subnet, actor)), message) => {
                let hash = blake3::hash(&postcard::to_stdvec(&message).expect("it is plain data"));
                self.transit.push(Arc::new(InTransit {
                    message,
                    subnet,
                    actor,
                    hash: hash.into(),
                }));
            }
            (None, Message::Request(request)) => {
                self.send(from, Message::Response(request.unroutable()))
            }
            (None, Message::Response(_)) => unreachable!("its call came from somewhere"),
        }
    }
}

fn ingress_choice(scenario: &Scenario, call: usize) -> Choice {
    let Call { cause, ingress: Ingress { receiver, method, arg, .. }, .. } = &scenario.calls[call];
    let actor = address_of(*receiver, method, arg).unwrap_or(MANAGEMENT);
    Choice { what: What::Ingress(call), fault: None, actor, root: cause.root }
}

impl InTransit {
    fn what(&self) -> What {
        match &self.message {
            Message::Request(request) => What::Request(request.cause.call),
            Message::Response(response) => What::Response(response.cause.call),
        }
    }

    /// Requests from one canister to another keep their order. Nothing else does.
    fn goes_before(&self, later: &Self) -> bool {
        let way = |it: &Self| (it.message.sender(), it.message.receiver(), it.subnet);
        matches!(self.message, Message::Request(_)) && way(self) == way(later)
    }
}

struct Watch<'a> {
    answers: Vec<(u64, Answer)>,
    next: &'a mut dyn Observer,
}

impl Observer for Watch<'_> {
    fn observe(&mut self, event: Event) {
        if let Event::Answered { cause, answer, .. } = &event
            && cause.call.issuer == MANAGEMENT
        {
            self.answers.push((cause.call.number, answer.clone()));
        }
        self.next.observe(event);
    }
}
