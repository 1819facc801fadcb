//! Which of the inputs that change from one query to the next an execution has looked at.

use std::ops::BitOrAssign;

/// A set of such inputs. An execution may depend on any other part of its invocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reads(u8);

impl Reads {
    pub const TIME: Self = Self(1);
    /// With what a canister has said of the caller.
    pub const CALLER: Self = Self(1 << 1);
    pub const ACCOUNT: Self = Self(1 << 2);
    pub const VERSION: Self = Self(1 << 3);
    pub const CERTIFICATE: Self = Self(1 << 4);
    /// How many more calls the canister's queues and the subnet can take.
    pub const ROOM: Self = Self(1 << 5);

    /// What a System API function shows to a query that is not replicated. There, nobody sees the
    /// time in a log record or in a call's deadline.
    pub(crate) fn by(function: &str) -> Self {
        match function {
            "time" => Self::TIME,
            "canister_version" => Self::VERSION,
            "data_certificate_size" | "data_certificate_copy" => Self::CERTIFICATE,
            "call_perform" => Self(Self::ACCOUNT.0 | Self::ROOM.0),
            _ if function.starts_with("msg_caller") => Self::CALLER,
            _ if function.contains("cycle_balance") => Self::ACCOUNT,
            _ => Self::default(),
        }
    }

    pub fn has(self, input: Self) -> bool {
        self.0 & input.0 != 0
    }
}

impl BitOrAssign for Reads {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
