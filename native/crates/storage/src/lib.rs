//! What a subnet keeps on disk. `docs/storage.md` describes the formats.

mod log;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use log::{Log, Replay};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is in use by another network.", .0.display())]
    Locked(PathBuf),
    #[error("{} is damaged: {problem}. Nothing was changed.", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{} has format version {found}, and this Cannery reads up to {supported}. Upgrade Cannery.",
        path.display()
    )]
    TooNew { path: PathBuf, found: u32, supported: u32 },
}

impl Error {
    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }

    pub fn damaged(path: &Path, problem: impl Into<String>) -> Self {
        Self::Damaged { path: path.into(), problem: problem.into() }
    }
}

/// Makes a file that only its owner can read. After a crash it is there whole, or not at all.
pub fn write_durably(path: &Path, content: &[u8]) -> Result<(), Error> {
    let folder = path.parent().expect("a file is in a folder");
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(Error::io(path))
}

/// Keeps other networks out of a folder for as long as it lives.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Makes the folder if there is none.
    pub fn take(folder: &Path) -> Result<Self, Error> {
        let open = || {
            fs::create_dir_all(folder)?;
            File::open(folder)
        };
        let file = open().map_err(Error::io(folder))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { _file: file }),
            Err(fs::TryLockError::WouldBlock) => Err(Error::Locked(folder.into())),
            Err(fs::TryLockError::Error(error)) => Err(Error::io(folder)(error)),
        }
    }
}
