//! What a canister did with a message. Schedules that differ elsewhere bring the same message to
//! the same canister in the same state again and again, and it need run only once.

use std::collections::HashMap;
use std::sync::Arc;

use cannery_protocol::{Answer, MIB, Message, Principal};
use cannery_subnet::Canister;

const CAPACITY_BYTES: u64 = 256 * MIB;
/// What an entry costs besides the pages that its message wrote.
const ENTRY_BYTES: u64 = 4096;

/// All that an execution depends on.
#[derive(PartialEq, Eq, Hash)]
pub struct Occasion {
    pub actor: Principal,
    /// The actor's, and that of all that the management canister has done.
    pub fingerprints: [Option<[u8; 32]>; 2],
    pub input: Input,
    pub is_doomed: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Input {
    Call(usize),
    /// That call of the scenario's, made once more.
    Repeat(usize),
    Message([u8; 32]),
}

/// What a step does outside its canister.
#[derive(Clone)]
pub struct Effect {
    pub sent: Vec<Message>,
    /// Those that users got, by the numbers of their calls.
    pub answers: Vec<(u64, Answer)>,
    pub written_bytes: u64,
}

pub struct Remembered {
    pub effect: Effect,
    pub canister: Arc<Canister>,
    pub fingerprint: [u8; 32],
}

#[derive(Default)]
pub struct Memo {
    known: HashMap<Occasion, Remembered>,
    bytes: u64,
}

impl Memo {
    pub fn get(&self, occasion: &Occasion) -> Option<&Remembered> {
        self.known.get(occasion)
    }

    /// When it is full it starts again, as a search mostly needs what it did last.
    pub fn keep(&mut self, occasion: Occasion, outcome: Remembered) {
        if self.bytes > CAPACITY_BYTES {
            *self = Self::default();
        }
        let payloads: u64 = outcome.effect.sent.iter().map(Message::payload_bytes).sum();
        self.bytes += ENTRY_BYTES + payloads + outcome.effect.written_bytes;
        self.known.insert(occasion, outcome);
    }
}
