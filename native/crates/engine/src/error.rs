//! Why an execution failed, in the replica's words.

use std::fmt;

use cannery_protocol::{Cycles, ErrorCode, OutOfCycles, Principal, Reject, ReservationError};

use crate::MethodKind;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("Canister trapped: {0}{1}")]
    Trapped(Trap, CallStack),
    #[error("Canister called `ic0.trap` with message: '{0}'{1}")]
    CalledTrap(String, CallStack),
    #[error("Canister violated contract: {0}")]
    Contract(String, Advice),
    #[error("Canister exceeded the limit of {0} instructions for single message execution.")]
    InstructionLimit(u64),
    #[error(
        "Canister attempted to perform a large memory operation that used {instructions} \
         instructions and exceeded the slice limit {limit}."
    )]
    SliceOverrun { instructions: u64, limit: u64 },
    #[error("Canister exceeded memory access limits: {0}")]
    MemoryAccessLimit(String),
    #[error("Canister cannot grow its memory usage.")]
    OutOfMemory,
    #[error(
        "Canister exceeded its current Wasm memory limit of {limit} bytes. The peak Wasm memory \
         usage was {bytes} bytes. If the canister reaches 4GiB, then it may stop functioning and \
         may become unrecoverable. Please reach out to the canister owner to investigate the \
         reason for the increased memory usage. It might be necessary to move data from the Wasm \
         memory to the stable memory. If such high Wasm memory usage is expected and safe, then \
         the developer can increase the Wasm memory limit in the canister settings."
    )]
    HeapLimit { bytes: u64, limit: u64 },
    #[error(
        "Canister cannot grow memory by {bytes} bytes due to insufficient cycles.{}",
        shortfall.map_or(String::new(), |n| format!(" At least {n} additional cycles are required."))
    )]
    CyclesForGrowth { bytes: u64, shortfall: Option<Cycles> },
    #[error(
        "Canister cannot grow memory by {bytes} bytes due to its reserved cycles limit. \
         The current limit ({limit}) would be exceeded by {excess}."
    )]
    ReserveForGrowth { bytes: u64, limit: Cycles, excess: Cycles },
    #[error("{0}")]
    CyclesForCall(OutOfCycles),
    #[error("Canister provided invalid principal id")]
    InvalidPrincipal,
    #[error("{0}")]
    Variable(String),
    #[error("Canister requested to invoke a non-existent Wasm function {0} from table 0")]
    FunctionNotFound(u32),
    #[error("Canister has no {0} method '{1}'.")]
    MethodNotFound(MethodKind, String),
    #[error("Attempted to execute a message, but the canister contains no Wasm module.")]
    NoModule,
    #[error("Canister rejected the message")]
    NotAccepted,
    #[error("Canister's Wasm module is not valid: {0}")]
    InvalidModule(String),
    #[error("Could not instrument wasm module of canister: {0}")]
    Instrumentation(String),
    #[error("Canister encountered a Wasm engine error: {0}")]
    Engine(String),
    #[error("{0}\n\ncall_on_cleanup also failed:\n\n{1}")]
    Cleanup(Box<Error>, Box<Error>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trap {
    #[error("stack overflow")]
    StackOverflow,
    #[error("heap out of bounds")]
    HeapOutOfBounds,
    #[error("stable memory out of bounds")]
    StableOutOfBounds,
    #[error("32 bit stable memory api used on a memory larger than 4GB")]
    StableTooBig,
    #[error("integer division by 0")]
    DivisionByZero,
    #[error("unreachable")]
    Unreachable,
    #[error("table out of bounds")]
    TableOutOfBounds,
    #[error("cycles amount exceeds 64-bit representation")]
    CyclesTooBig,
    #[error("unknown")]
    Other,
}

/// Function names, innermost first. Empty where the module has no names or the caller may not
/// see them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallStack(pub Vec<String>);

impl fmt::Display for CallStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_empty() {
            writeln!(f, "\nCanister Backtrace:\n{}", self.0.join("\n"))?;
        }
        Ok(())
    }
}

/// What the replica adds to an error's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    None,
    Toolchain,
    /// A suggestion, and its anchor in the documentation.
    Documented(&'static str, &'static str),
}

impl From<Trap> for Error {
    fn from(trap: Trap) -> Self {
        Self::Trapped(trap, CallStack::default())
    }
}

impl Error {
    /// A misuse of the System API that a CDK should have prevented.
    pub(crate) fn toolchain(detail: impl Into<String>) -> Self {
        Self::Contract(detail.into(), Advice::Toolchain)
    }

    pub(crate) fn contract(detail: impl Into<String>) -> Self {
        Self::Contract(detail.into(), Advice::None)
    }

    /// Growth by `bytes` could not be reserved for. Only controllers learn by how much.
    pub fn reservation(error: ReservationError, bytes: u64, to_controller: bool) -> Self {
        match error {
            ReservationError::OverLimit { limit, excess } => {
                Self::ReserveForGrowth { bytes, limit, excess }
            }
            ReservationError::Short(cycles) => {
                Self::CyclesForGrowth { bytes, shortfall: to_controller.then_some(cycles) }
            }
        }
    }

    pub(crate) fn backtrace_mut(&mut self) -> Option<&mut CallStack> {
        match self {
            Self::Trapped(_, backtrace) | Self::CalledTrap(_, backtrace) => Some(backtrace),
            _ => None,
        }
    }

    /// The record that a trap leaves in the canister's log. Other failures leave none.
    pub(crate) fn log_record(&self) -> Option<String> {
        match self {
            Self::Trapped(trap, backtrace) => Some(format!("[TRAP]: {trap}{backtrace}")),
            Self::CalledTrap(text, backtrace) if text.is_empty() => {
                Some(format!("[TRAP]: (no message){backtrace}"))
            }
            Self::CalledTrap(text, backtrace) => Some(format!("[TRAP]: {text}{backtrace}")),
            _ => None,
        }
    }

    /// As the management canister reports it, when no Wasm was at fault.
    pub fn into_bare_reject(self) -> Reject {
        self.code().reject(self.to_string())
    }

    pub fn into_reject(self, canister: Principal) -> Reject {
        const TOOLCHAIN: &str = "This is likely an error with the compiler/CDK toolchain being \
            used to build the canister. Please report the error to IC devs on the forum: \
            https://forum.dfinity.org and include which language/CDK was used to create the \
            canister.";
        let (code, text) = (self.code(), format!("Error from Canister {canister}: {self}"));
        match self.advice() {
            Advice::None => code.reject(text),
            Advice::Toolchain => code.reject(format!("{text}.\n{TOOLCHAIN}")),
            Advice::Documented(advice, anchor) => {
                code.reject(text + ".").with_advice(advice, anchor)
            }
        }
    }

    fn code(&self) -> ErrorCode {
        use ErrorCode::*;
        match self {
            Self::Trapped(..) => CanisterTrapped,
            Self::CalledTrap(..) => CanisterCalledTrap,
            Self::Contract(..)
            | Self::CyclesForCall(_)
            | Self::InvalidPrincipal
            | Self::Variable(_) => CanisterContractViolation,
            Self::InstructionLimit(_) | Self::SliceOverrun { .. } => {
                CanisterInstructionLimitExceeded
            }
            Self::MemoryAccessLimit(_) => CanisterMemoryAccessLimitExceeded,
            Self::OutOfMemory => CanisterOutOfMemory,
            Self::HeapLimit { .. } => CanisterWasmMemoryLimitExceeded,
            Self::CyclesForGrowth { .. } => InsufficientCyclesInMemoryGrow,
            Self::ReserveForGrowth { .. } => ReservedCyclesLimitExceededInMemoryGrow,
            Self::FunctionNotFound(_) => CanisterFunctionNotFound,
            Self::MethodNotFound(..) => CanisterMethodNotFound,
            Self::NoModule => CanisterWasmModuleNotFound,
            Self::NotAccepted => CanisterRejectedMessage,
            Self::InvalidModule(_) | Self::Instrumentation(_) => CanisterInvalidWasm,
            Self::Engine(_) => CanisterWasmEngineError,
            Self::Cleanup(callback, _) => callback.code(),
        }
    }

    fn advice(&self) -> Advice {
        const HANDLE: &str = "Consider gracefully handling failures from this canister or \
            altering the canister to handle exceptions.";
        let (advice, anchor) = match self {
            Self::Contract(_, advice) => return *advice,
            Self::FunctionNotFound(_) | Self::InvalidPrincipal => return Advice::Toolchain,
            Self::Trapped(..) => (HANDLE, "trapped"),
            Self::CalledTrap(..) => (HANDLE, "trapped-explicitly"),
            Self::InstructionLimit(_) => (
                "Try optimizing this method to consume fewer instructions or split the work \
                 across multiple messages.",
                "instruction-limit-exceeded",
            ),
            Self::SliceOverrun { .. } => (
                "Try breaking up large copies within the canister code into smaller chunks.",
                "slice-overrun",
            ),
            Self::MemoryAccessLimit(_) => (
                "Try optimizing the use of stable memory so that individual messages don't need \
                 to access as much stable memory.",
                "memory-access-limit-exceeded",
            ),
            Self::OutOfMemory => (
                "Check the canister's memory usage against its allocation and the system wide \
                 limits to determine why more memory cannot be allocated.",
                "out-of-memory",
            ),
            Self::HeapLimit { .. } => (
                "Try checking the canister for a possible memory leak or modifying it to use \
                 more stable memory instead of Wasm memory.",
                "wasm-memory-limit-exceeded",
            ),
            Self::CyclesForGrowth { .. } => {
                ("Try topping up the canister.", "insufficient-cycles-in-memory-grow")
            }
            Self::ReserveForGrowth { .. } => (
                "Try increasing the canister's reserved cycles limit.",
                "reserved-cycles-limit-exceeded-in-memory-grow",
            ),
            Self::MethodNotFound(..) => (
                "Check that the method being called is exported by the target canister.",
                "method-not-found",
            ),
            Self::NoModule => {
                ("Please install code to this canister before calling it.", "wasm-module-not-found")
            }
            _ => return Advice::None,
        };
        Advice::Documented(advice, anchor)
    }
}
