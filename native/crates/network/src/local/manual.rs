//! A policy that a test works by hand: it holds the messages that it is told to, until it is told
//! what is to become of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_protocol::{CallId, Message, Principal};
use cannery_subnet::{Fate, Policy};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Network;
use crate::Error;

#[derive(Clone, Default)]
pub struct Manual {
    holds: BTreeMap<u64, Hold>,
    verdicts: BTreeMap<Key, Fate>,
}

/// What is left out matches anything.
#[derive(Clone, Deserialize)]
pub struct Hold {
    caller: Option<Principal>,
    callee: Option<Principal>,
    method: Option<Arc<str>>,
    /// It holds responses, and not requests.
    replies: bool,
}

/// A call, and whether this is its response.
type Key = (CallId, bool);

fn key(message: &Message) -> Key {
    (message.cause().call, matches!(message, Message::Response(_)))
}

fn name((call, is_reply): Key) -> String {
    format!("{}/{}{}", call.issuer, call.number, if is_reply { "/reply" } else { "" })
}

impl Hold {
    fn matches(&self, message: &Message) -> bool {
        let (caller, callee, method) = match message {
            Message::Request(request) => {
                (request.sender(), request.receiver, Some(&request.method))
            }
            Message::Response(response) => (response.cause.call.issuer, response.responder, None),
        };
        self.replies == method.is_none()
            && self.caller.is_none_or(|it| it == caller)
            && self.callee.is_none_or(|it| it == callee)
            && self.method.as_ref().is_none_or(|it| Some(it) == method)
    }
}

impl Policy for Manual {
    fn fate(&self, message: &Message) -> Fate {
        let is_held = self.holds.values().any(|hold| hold.matches(message));
        self.verdicts.get(&key(message)).copied().unwrap_or(if is_held {
            Fate::Hold
        } else {
            Fate::Deliver
        })
    }
}

impl Network {
    /// Returns a number to `lift` it by.
    pub fn hold(&mut self, hold: Hold) -> Result<u64, Error> {
        self.require_no_log("hold messages")?;
        let holds = &mut self.world.manual.holds;
        let number = holds.last_key_value().map_or(0, |(last, _)| last + 1);
        holds.insert(number, hold);
        Ok(number)
    }

    pub fn lift(&mut self, number: u64) {
        self.world.manual.holds.remove(&number);
    }

    fn held_messages(&self) -> impl Iterator<Item = &Message> {
        let waiting = self.states().flat_map(|state| state.in_transit());
        waiting.filter(|message| self.world.manual.fate(message) == Fate::Hold)
    }

    pub fn held(&self) -> String {
        let describe = |message: &Message| {
            let (method, payload, reject) = match message {
                Message::Request(it) => (Some(&it.method), Some(&it.arg), None),
                Message::Response(it) => (None, it.answer.as_ref().ok(), it.answer.as_ref().err()),
            };
            json!({
                "name": name(key(message)),
                "sender": message.sender(),
                "receiver": message.receiver(),
                "method": method,
                "payload": payload.map(hex::encode),
                "reject": reject.map(|it| json!([it.code() as u8, it.error_code(), it.message])),
                "cycles": message.cycles().0.to_string(),
                "is_bounded": message.deadline().is_some(),
            })
        };
        self.held_messages().map(describe).collect::<Value>().to_string()
    }

    /// It takes effect in the next round.
    pub fn decide(&mut self, message: &str, fate: Fate) -> Result<(), Error> {
        let found = self.held_messages().find(|it| name(key(it)) == message);
        let found = found.ok_or_else(|| Error::Misuse("That message is no longer held.".into()))?;
        let why = match (fate, found) {
            (Fate::Reject, Message::Response(_)) => "Mainnet never turns a response back.",
            (Fate::TimeOut, it) if it.deadline().is_none() => {
                "Only a bounded-wait call can time out."
            }
            _ => {
                let in_transit: Vec<_> =
                    self.states().flat_map(|it| it.in_transit()).map(key).collect();
                let (decided, verdicts) = (key(found), &mut self.world.manual.verdicts);
                verdicts.retain(|key, _| in_transit.contains(key));
                verdicts.insert(decided, fate);
                return Ok(());
            }
        };
        Err(Error::Misuse(why.into()))
    }

    pub(super) fn hold_up(&self) -> Option<String> {
        let count = self.held_messages().count();
        (count > 0).then(|| {
            format!("Only held messages are left ({count}). Release them, or lift the hold.")
        })
    }
}
