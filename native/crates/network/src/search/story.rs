//! A schedule as others see it: what happened in each step, and a token that stands for it.

use cannery_protocol::{Answer, Message, encoding};
use cannery_subnet::Event;
use serde_json::{Value, json};

use super::position::What;
use super::{Choice, Injected, Position, Scenario};
use crate::Error;

/// A token counts among all choices, so it is good whichever faults its reader asks for.
const ALL_FAULTS: [Injected; 3] = [Injected::Reject, Injected::Timeout, Injected::Trap];
const SEAL_BYTES: usize = 4;

impl Scenario {
    /// Stands for the code of every canister, and the calls.
    fn seal(&self) -> String {
        let modules: Vec<_> =
            self.states.iter().flat_map(|it| it.modules()).map(|it| it.hash).collect();
        let calls = self.calls.iter().map(|call| &call.ingress);
        let calls: Vec<_> = calls.map(|it| (it.sender, it.receiver, &it.method, &it.arg)).collect();
        hex::encode(&blake3::hash(&encoding::encode(&(modules, calls))).as_bytes()[..SEAL_BYTES])
    }

    pub fn token(&self, path: &[Choice]) -> String {
        let mut position = Position::start(self);
        let number = |choice: &Choice| {
            let number = position.choices(self, &ALL_FAULTS).iter().position(|it| it == choice);
            position.take(self, *choice, &mut ());
            number.expect("it was possible before").to_string()
        };
        format!("{}:{}", self.seal(), path.iter().map(number).collect::<Vec<_>>().join("."))
    }

    /// The position after each step of a token, and what happened in each, in JSON.
    pub fn replay(&self, token: &str) -> Result<(Vec<Position>, String), Error> {
        let refuse = |why: &str| Error::Misuse(format!("The replay token {token:.100?} {why}."));
        let (seal, numbers) = token.split_once(':').ok_or_else(|| refuse("is not one"))?;
        if seal != self.seal() {
            return Err(refuse("is for other code or other calls. Leave it out to search afresh"));
        }
        let (mut position, mut positions, mut steps) =
            (Position::start(self), Vec::new(), Vec::new());
        for number in numbers.split('.') {
            let number: usize = number.parse().map_err(|_| refuse("is not one"))?;
            let choice = position.choices(self, &ALL_FAULTS).get(number).copied();
            let choice = choice.ok_or_else(|| refuse("is for a network in another state"))?;
            let (mut step, mut events) = (self.describe(&position, choice), Vec::new());
            position.take(self, choice, &mut events);
            step["events"] = events.iter().filter_map(describe_event).collect();
            steps.push(step);
            positions.push(position.clone());
        }
        Ok((positions, Value::from(steps).to_string()))
    }

    fn describe(&self, position: &Position, Choice { what, fault, actor, .. }: Choice) -> Value {
        let (kind, call) = match what {
            What::Ingress(call) => ("ingress", Some(self.calls[call].cause.call)),
            What::Request(call) => ("request", Some(call)),
            What::Response(call) => ("response", Some(call)),
            What::GiveUp(cause) => ("timeout", Some(cause.call)),
            What::Timer => ("timer", None),
        };
        let is_bounded = position.message(what).and_then(Message::deadline).is_some();
        json!({
            "kind": kind,
            "canister": actor,
            "call": call.map(|it| it.to_string()),
            "injected": fault,
            "is_bounded": is_bounded || kind == "timeout",
        })
    }
}

fn describe_event(event: &Event) -> Option<Value> {
    let mut described = match event {
        Event::Called { caller, callee, method, arg, parent, .. } => json!({
            "event": "called",
            "parent": parent.map(|it| it.to_string()),
            "caller": caller,
            "canister": callee,
            "method": method,
            "arg": hex::encode(arg),
        }),
        Event::Ran { context, failed, .. } => {
            json!({ "event": "ran", "kind": context.to_string(), "failed": failed })
        }
        Event::Printed { text, .. } => {
            json!({ "event": "printed", "text": String::from_utf8_lossy(text) })
        }
        Event::Answered { answer, .. } => describe_answer(answer),
        _ => return None,
    };
    described["call"] = event.cause()?.call.to_string().into();
    Some(described)
}

fn describe_answer(answer: &Answer) -> Value {
    match answer {
        Ok(reply) => json!({ "event": "answered", "reply": hex::encode(reply) }),
        Err(reject) => {
            let (code, error_code) = (reject.code() as u8, reject.error.to_string());
            json!({ "event": "answered", "reject": [code, error_code, reject.message] })
        }
    }
}
