//! The language of scripts. `tests/support/puppet.py` writes it.

use candid::{CandidType, Deserialize, Principal};

pub type Script = Vec<Step>;

#[derive(CandidType, Deserialize, Clone)]
pub enum Step {
    Note(String),
    See(Fact),
    Print(String),
    /// Replies with what was noted since the method began.
    Reply,
    ReplyBytes(u32),
    Reject(String),
    Trap(String),
    Call(Box<Call>),
    Repeat(u32, Script),
    /// Keeps the call open until some message has run `Release`, and then goes on with the script.
    Hold(Script),
    Release,
    On(Hook, Script),
    Accept(u128),
    AcceptMessage,
    BurnCycles(u128),
    /// Takes at least this many instructions.
    Work(u64),
    GrowHeap(u32),
    GrowStable(u64),
    /// Changes every page of this many new bytes of stable memory.
    Scribble(u64),
    /// Arms the timer for an absolute time, and notes what it was.
    SetTimer(u64),
    Certify(Vec<u8>),
    /// Moves the journal to stable memory and back.
    Save,
    Restore,
}

#[derive(CandidType, Deserialize, Clone)]
pub struct Call {
    pub callee: Principal,
    pub method: String,
    pub arg: Argument,
    pub cycles: u128,
    pub timeout: Option<u32>,
    /// Runs once the answer is noted. Without it, the call is one-way.
    pub then: Option<Script>,
    pub cleanup: Option<Script>,
}

#[derive(CandidType, Deserialize, Clone)]
pub enum Argument {
    Script(Script),
    Bytes(Vec<u8>),
    Zeros(u32),
}

#[derive(CandidType, Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hook {
    Timer,
    LowMemory,
    PreUpgrade,
    Inspect,
}

#[derive(CandidType, Deserialize, Clone)]
pub enum Fact {
    Available,
    Balance,
    Caller,
    Certificate,
    Counter(u32),
    Deadline,
    LiquidBalance,
    Refunded,
    RejectCode,
    Replicated,
    Status,
    Time,
    Variables,
    Version,
    CostOfCall(u64, u64),
    CostOfCreation,
    CostOfOutcall(u64, u64),
    CostOfSignature(String),
}

/// An entry in the journal.
#[derive(CandidType, Deserialize, Clone)]
pub enum Note {
    Nothing,
    Number(u128),
    Text(String),
    Bytes(Vec<u8>),
    Principal(Principal),
    List(Vec<Note>),
    Rejected(u32, String),
    /// `call_perform` returned this code.
    NotSent(u32),
}
