//! The kinds of execution, which decide what a canister may do.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Context {
    Start,
    /// `canister_init` and `canister_post_upgrade`.
    Init,
    PreUpgrade,
    Update,
    ReplicatedQuery,
    Query,
    CompositeQuery,
    Reply,
    Reject,
    Cleanup,
    CompositeReply,
    CompositeReject,
    CompositeCleanup,
    Inspect,
    Heartbeat,
    GlobalTimer,
    LowMemory,
}

use Context::*;

/// A set of contexts.
#[derive(Clone, Copy)]
pub(crate) struct Contexts(u32);

impl Contexts {
    pub const ANY: Self = Self(u32::MAX);
    /// The start function runs before the canister has an identity, a caller or a time.
    pub const STARTED: Self = Self(!(1 << Start as u32));
    pub const TASKS: Self = Self::of(&[Heartbeat, GlobalTimer, LowMemory]);
    pub const METHODS: Self = Self::of(&[Update, ReplicatedQuery, Query, CompositeQuery]);
    pub const CALLBACKS: Self = Self::of(&[Reply, Reject, CompositeReply, CompositeReject]);
    /// Replicated, and outside an install, with changes that last.
    pub const MESSAGES: Self = Self::TASKS.and(&[Update, Reply, Reject, Cleanup]);
    pub const REPLICATED: Self = Self::MESSAGES.and(&[Init, PreUpgrade, ReplicatedQuery]);

    pub const fn of(contexts: &[Context]) -> Self {
        Self(0).and(contexts)
    }

    pub const fn and(self, contexts: &[Context]) -> Self {
        match contexts {
            [] => self,
            [first, rest @ ..] => Self(self.0 | 1 << *first as u32).and(rest),
        }
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, context: Context) -> bool {
        self.0 & 1 << context as u32 != 0
    }
}

impl Context {
    pub(crate) fn is_replicated(self) -> bool {
        self == Start || Contexts::REPLICATED.contains(self)
    }

    /// Whether writes to memory are kept, and so tracked and charged.
    pub fn keeps_memory(self) -> bool {
        !matches!(self, ReplicatedQuery | Query | Inspect)
    }

    /// Whether mainnet would spread it over rounds.
    pub(crate) fn is_sliced(self) -> bool {
        self.is_replicated() && self != ReplicatedQuery
    }
}

/// The replica's names, as they appear in reject texts.
impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Start => "start",
            Init => "init",
            PreUpgrade => "pre upgrade",
            Update => "update",
            ReplicatedQuery => "replicated query",
            Query => "non replicated query",
            CompositeQuery => "composite query",
            Reply => "reply callback",
            Reject => "reject callback",
            Cleanup => "cleanup",
            CompositeReply => "composite reply callback",
            CompositeReject => "composite reject callback",
            CompositeCleanup => "composite cleanup",
            Inspect => "inspect message",
            Heartbeat => "heartbeat",
            GlobalTimer => "global timer",
            LowMemory => "on low Wasm memory",
        })
    }
}
