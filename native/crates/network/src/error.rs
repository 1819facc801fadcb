//! What can go wrong in driving a network. A rejected call is an answer, and not among these.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] cannery_storage::Error),
    #[error("{0}")]
    Misuse(String),
    #[error("{0}. The network has stopped, with all that it has answered kept. Open it again.")]
    Halted(String),
    #[error("{0}")]
    Unsaved(String),
    /// A fault keeps it from going on.
    #[error("{0}")]
    Stuck(String),
    #[error("No subnet of this network can host the id {0}.")]
    Unrouted(cannery_protocol::Principal),
    #[error(
        "The network is still busy after {rounds} rounds, so something keeps it going, such as a \
         canister that calls itself for ever. Use tick() or advance() to run it for a while."
    )]
    NeverQuiet { rounds: u64 },
    #[error(
        "The call has no answer after {rounds} rounds. Use tick() or advance() to wait longer."
    )]
    NoAnswer { rounds: u64 },
    #[error("The call is not in flight on this network: a rollback has undone it.")]
    Undone,
    #[error("The block log does not have {0}. It holds updates, back to the oldest checkpoint.")]
    NotLogged(String),
    #[error("Interrupted.")]
    Interrupted,
}
