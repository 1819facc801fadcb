//! What can be wrong with a folder.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is in use by another network.", .0.display())]
    Locked(PathBuf),
    #[error("{} is damaged: {problem}.", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{} has format version {found}, and this Cannery reads up to {supported}. Upgrade Cannery.",
        path.display()
    )]
    TooNew { path: PathBuf, found: u32, supported: u32 },
    #[error("Replaying {} went another way than it is recorded to: {how}.", path.display())]
    Diverged { path: PathBuf, how: String },
    #[error("{0}")]
    Misuse(String),
}

impl Error {
    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }

    /// For a file that must be there, and as long as it is said to be.
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| match source.kind() {
            io::ErrorKind::NotFound => Self::damaged(path, "it is missing"),
            io::ErrorKind::UnexpectedEof => Self::damaged(path, "it is cut short"),
            _ => Self::io(path)(source),
        }
    }

    pub fn damaged(path: &Path, problem: impl Into<String>) -> Self {
        Self::Damaged { path: path.into(), problem: problem.into() }
    }

    /// Stored pages are checked when they are first read, which may be anywhere in a round. So
    /// that every read need not be fallible, a bad one unwinds to [`catch_damage`].
    pub(crate) fn unwind(self) -> ! {
        resume_unwind(Box::new(self))
    }
}

/// Runs `work`, which may read stored pages. After an error, what it was changing is half changed.
pub fn catch_damage<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|panic| *panic.downcast().unwrap_or_else(|other| resume_unwind(other)))
}
