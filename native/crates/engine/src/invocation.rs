//! What goes into an execution, and what comes out.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use cannery_protocol::{
    Account, Answer, Blob, Cycles, Log, MAX_REPLY, Principal, SenderInfo, Settings, SubnetSpec,
    Time,
};
use serde::{Deserialize, Serialize};

use crate::{Context, Error, Readings, Reads, WasmState};

/// Message memory held for the response to an unbounded-wait call.
pub const RESPONSE_RESERVATION: u64 = MAX_REPLY;

/// A data certificate, signed only if the canister reads it.
pub type Certificate = Arc<LazyLock<Vec<u8>, Box<dyn FnOnce() -> Vec<u8> + Send>>>;

/// Where an execution begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// An exported function, as its `Module` names it.
    Export(usize),
    Callback(Closure),
}

/// A function in the canister's table, and its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Closure {
    pub function: u32,
    pub env: u64,
}

/// Everything that the System API can tell a running canister.
#[derive(Clone)]
pub struct Invocation {
    pub context: Context,
    pub subnet: Arc<SubnetSpec>,
    pub time: Time,
    pub canister: CanisterView,
    pub message: MessageView,
    pub budget: Budget,
    pub room: Room,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CanisterView {
    pub id: Principal,
    pub account: Account,
    pub settings: Arc<Settings>,
    pub version: u64,
    /// 1 running, 2 stopping, 3 stopped.
    pub status: u32,
    pub timer: Option<Time>,
    /// How many calls to each callee await a response.
    pub open_calls: Arc<BTreeMap<Principal, u32>>,
}

#[derive(Clone)]
pub struct MessageView {
    pub caller: Principal,
    pub caller_info: Option<Arc<SenderInfo>>,
    /// Only `inspect_message` can ask for it.
    pub method: Option<Arc<str>>,
    /// The argument of a method, or the answer that a callback handles.
    pub input: Option<Answer>,
    pub deadline: Option<Time>,
    pub cycles_available: Cycles,
    pub cycles_refunded: Cycles,
    pub answered: bool,
    /// What earlier executions in this call context used.
    pub earlier_instructions: u64,
    pub certificate: Option<Certificate>,
}

impl MessageView {
    /// A message with nothing but a caller.
    pub fn from(caller: Principal) -> Self {
        Self {
            caller,
            caller_info: None,
            method: None,
            input: None,
            deadline: None,
            cycles_available: Cycles::ZERO,
            cycles_refunded: Cycles::ZERO,
            answered: false,
            earlier_instructions: 0,
            certificate: None,
        }
    }
}

/// Instructions.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub limit: u64,
    /// The execution pauses each time this many more have been used.
    pub slice: u64,
    /// Used of the first slice by an earlier step of the same job.
    pub slice_used: u64,
}

impl Budget {
    pub fn new(limit: u64, slice: u64) -> Self {
        Self { limit, slice, slice_used: 0 }
    }

    /// The budget of the step that follows one which used `instructions`.
    pub fn after(self, instructions: u64) -> Self {
        Self {
            limit: self.limit.saturating_sub(instructions),
            slice_used: (self.slice_used + instructions) % self.slice,
            ..self
        }
    }
}

/// What the subnet has left to give.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Room {
    /// The subnet's memory in use, which sets the price of reserving more.
    pub subnet_bytes: u64,
    pub memory_bytes: u64,
    pub message_bytes: u64,
    pub calls: u64,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub instructions: u64,
    /// Kept even when the execution fails.
    pub log: Log,
    /// Every `debug_print`, also those that the log had no room for.
    pub prints: Vec<Blob>,
    pub result: Result<Changes, Error>,
    pub readings: Readings,
    /// `None` unless it is a function of the module, the state and the invocation.
    pub reads: Option<Reads>,
}

impl Outcome {
    /// Of an execution that never got going.
    pub fn failed(error: Error) -> Self {
        Self::without_wasm(Err(error))
    }

    pub fn without_wasm(result: Result<Changes, Error>) -> Self {
        let readings = Readings {
            failure: result.as_ref().err().map(Error::to_string),
            ..Readings::default()
        };
        let (log, prints) = Default::default();
        Self { instructions: 0, log, prints, result, readings, reads: None }
    }
}

/// What a successful execution did.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub state: WasmState,
    pub changed_bytes: u64,
    pub answer: Option<Answer>,
    pub calls: Vec<OutgoingCall>,
    pub accepted: Cycles,
    pub burned: Cycles,
    pub minted: Cycles,
    pub reserved: Cycles,
    pub certified_data: Option<Blob>,
    pub timer: Option<Time>,
    pub message_accepted: bool,
}

#[derive(Clone, Debug)]
pub struct OutgoingCall {
    pub callee: Principal,
    pub method: Arc<str>,
    pub arg: Vec<u8>,
    pub cycles: Cycles,
    pub deadline: Option<Time>,
    pub on_reply: Closure,
    pub on_reject: Closure,
    pub on_cleanup: Option<Closure>,
    /// For the call and the largest response, and for the longest callback.
    pub prepaid_transmission: Cycles,
    pub prepaid_execution: Cycles,
}
