//! How a call fails.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RejectCode {
    SysFatal = 1,
    SysTransient = 2,
    DestinationInvalid = 3,
    CanisterReject = 4,
    CanisterError = 5,
    SysUnknown = 6,
}

impl RejectCode {
    pub fn from_number(number: u8) -> Option<Self> {
        use RejectCode::*;
        let all =
            [SysFatal, SysTransient, DestinationInvalid, CanisterReject, CanisterError, SysUnknown];
        all.into_iter().find(|&code| code as u8 == number)
    }

    /// A reject that has no finer code, as those of outcalls have not.
    pub fn reject(self, message: impl Into<String>) -> Reject {
        let error = match self {
            Self::SysFatal => ErrorCode::Fatal,
            Self::SysTransient => ErrorCode::Transient,
            Self::DestinationInvalid => ErrorCode::Invalid,
            Self::CanisterReject => ErrorCode::Rejected,
            Self::CanisterError => ErrorCode::Failed,
            Self::SysUnknown => ErrorCode::Unknown,
        };
        error.reject(message)
    }
}

/// The replica's finer codes, printed as `IC0nnn`. The published `ic-error-types` lacks the
/// newest of them. A round hundred stands for having none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorCode {
    Fatal = 100,
    SubnetOversubscribed = 101,
    MaxNumberOfCanistersReached = 102,
    Transient = 200,
    CanisterQueueFull = 201,
    IngressMessageTimeout = 202,
    CanisterQueueNotEmpty = 203,
    IngressHistoryFull = 204,
    StopCanisterRequestTimeout = 206,
    CanisterOutOfCycles = 207,
    CanisterInstallCodeRateLimited = 209,
    CanisterHeapDeltaRateLimited = 210,
    Invalid = 300,
    CanisterNotFound = 301,
    CanisterSnapshotNotFound = 305,
    Rejected = 400,
    InsufficientCyclesForCreateCanister = 403,
    CanisterNotHostedBySubnet = 405,
    CanisterRejectedMessage = 406,
    InvalidManagementPayload = 408,
    CanisterSnapshotImmutable = 409,
    Failed = 500,
    CanisterTrapped = 502,
    CanisterCalledTrap = 503,
    CanisterContractViolation = 504,
    CanisterInvalidWasm = 505,
    CanisterDidNotReply = 506,
    CanisterOutOfMemory = 507,
    CanisterStopped = 508,
    CanisterStopping = 509,
    CanisterNotStopped = 510,
    CanisterStoppingCancelled = 511,
    CanisterInvalidController = 512,
    CanisterFunctionNotFound = 513,
    CanisterNonEmpty = 514,
    InsufficientCyclesInCall = 520,
    CanisterWasmEngineError = 521,
    CanisterInstructionLimitExceeded = 522,
    CanisterMemoryAccessLimitExceeded = 524,
    QueryCallGraphTooDeep = 525,
    QueryCallGraphTotalInstructionLimitExceeded = 526,
    CompositeQueryCalledInReplicatedMode = 527,
    InsufficientCyclesInComputeAllocation = 530,
    InsufficientCyclesInMemoryAllocation = 531,
    InsufficientCyclesInMemoryGrow = 532,
    ReservedCyclesLimitExceededInMemoryAllocation = 533,
    ReservedCyclesLimitExceededInMemoryGrow = 534,
    CanisterMethodNotFound = 536,
    CanisterWasmModuleNotFound = 537,
    CanisterAlreadyInstalled = 538,
    CanisterWasmMemoryLimitExceeded = 539,
    ReservedCyclesLimitIsTooLow = 540,
    CanisterStatusAccessDenied = 542,
    Unknown = 600,
    DeadlineExpired = 601,
    ResponseDropped = 602,
}

impl ErrorCode {
    /// The hundreds digit is the reject code.
    pub fn reject_code(self) -> RejectCode {
        match self as u16 / 100 {
            1 => RejectCode::SysFatal,
            2 => RejectCode::SysTransient,
            3 => RejectCode::DestinationInvalid,
            4 => RejectCode::CanisterReject,
            5 => RejectCode::CanisterError,
            _ => RejectCode::SysUnknown,
        }
    }

    /// A reject with this code, its text cut to the replica's 8 KiB.
    pub fn reject(self, message: impl Into<String>) -> Reject {
        Reject { error: self, message: shorten(message.into()) }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "IC{:04}", *self as u16)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reject {
    pub error: ErrorCode,
    pub message: String,
}

impl Reject {
    /// A canister's own `ic0.msg_reject`, which is never shortened.
    pub fn explicit(message: String) -> Self {
        Self { error: ErrorCode::CanisterRejectedMessage, message }
    }

    pub fn code(&self) -> RejectCode {
        self.error.reject_code()
    }

    pub fn error_code(&self) -> Option<String> {
        (!(self.error as u16).is_multiple_of(100)).then(|| self.error.to_string())
    }

    /// A calling canister has no field for the error code, so it gets it in the text.
    pub fn with_code_in_text(self) -> Self {
        self.error.reject(self.to_string())
    }

    /// Appends advice and a link to the reference of execution errors, in the replica's form.
    pub fn with_advice(self, advice: &str, anchor: &str) -> Self {
        const REFERENCE: &str =
            "https://internetcomputer.org/docs/current/references/execution-errors";
        let Self { error, message } = self;
        error.reject(format!("{message}\n{advice} See documentation: {REFERENCE}#{anchor}"))
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.error, self.message)
    }
}

/// Keeps the first three quarters and the end of an overlong text.
fn shorten(text: String) -> String {
    const LIMIT: usize = 8 * 1024;
    const GAP: &str = "...";
    if text.len() <= LIMIT {
        return text;
    }
    let head = text.floor_char_boundary((LIMIT - GAP.len()) * 3 / 4);
    let tail = text.ceil_char_boundary(text.len() - (LIMIT - GAP.len() - head));
    [&text[..head], GAP, &text[tail..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_texts_are_cut_between_characters() {
        let reject = ErrorCode::CanisterCalledTrap.reject(format!("<{}>", "é".repeat(9000)));
        assert!((8190..=8192).contains(&reject.message.len()));
        assert!(reject.message.starts_with("<é") && reject.message.ends_with("é>"));
    }
}
