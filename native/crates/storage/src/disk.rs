//! Every change to a file goes through here, so that a test can watch each one and make it fail.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    MakeFolder,
    Create,
    Write,
    Truncate,
    Sync,
    Link,
    Rename,
    Remove,
}

type Hook = dyn Fn(Operation, &Path) -> io::Result<()> + Send + Sync;

#[derive(Clone, Default)]
pub struct Disk(Option<Arc<Hook>>);

/// A file that is being written from start to end.
pub(crate) struct Output {
    disk: Disk,
    file: File,
    pub path: PathBuf,
}

impl Disk {
    /// `hook` is asked before each operation. An error from it stands for the operation's own.
    pub fn watched(
        hook: impl Fn(Operation, &Path) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Some(Arc::new(hook)))
    }

    fn ask(&self, operation: Operation, path: &Path) -> io::Result<()> {
        self.0.as_ref().map_or(Ok(()), |hook| hook(operation, path))
    }

    fn run<T>(
        &self,
        operation: Operation,
        path: &Path,
        act: impl FnOnce() -> io::Result<T>,
    ) -> Result<T> {
        self.ask(operation, path).and_then(|()| act()).map_err(Error::io(path))
    }

    pub(crate) fn make_folder(&self, path: &Path) -> Result<()> {
        self.run(Operation::MakeFolder, path, || fs::create_dir_all(path))
    }

    /// Only its owner can read it, since a state holds the seed of its subnet's keys.
    pub(crate) fn create(&self, path: &Path) -> Result<Output> {
        let open = || File::options().append(true).create_new(true).mode(0o600).open(path);
        Ok(self.output(self.run(Operation::Create, path, open)?, path))
    }

    /// Opens a file to go on writing it at `length`.
    pub(crate) fn resume(&self, path: &Path, length: u64) -> Result<Output> {
        let file = File::options().append(true).open(path).map_err(Error::io(path))?;
        let output = self.output(file, path);
        output.truncate(length)?;
        Ok(output)
    }

    fn output(&self, file: File, path: &Path) -> Output {
        Output { disk: self.clone(), file, path: path.into() }
    }

    /// The content is synced. Its name is not, until its folder is.
    pub(crate) fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        let mut output = self.create(path)?;
        output.write(content)?;
        output.sync()
    }

    pub(crate) fn sync(&self, path: &Path) -> Result<()> {
        self.run(Operation::Sync, path, || File::open(path)?.sync_all())
    }

    /// Shares a file that never changes. Where hard links are not to be had, it is copied.
    pub(crate) fn link(&self, from: &Path, to: &Path) -> Result<()> {
        self.run(Operation::Link, to, || fs::hard_link(from, to)).or_else(|_| self.copy(from, to))
    }

    pub(crate) fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        let mut source = File::open(from).map_err(Error::reading(from))?;
        let output = self.create(to)?;
        self.run(Operation::Write, to, || io::copy(&mut source, &mut &output.file))?;
        output.sync()
    }

    /// Once this returns, a crash leaves it under its new name.
    pub(crate) fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.rename_unsynced(from, to)?;
        self.sync(to.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new(".")))
    }

    pub(crate) fn rename_unsynced(&self, from: &Path, to: &Path) -> Result<()> {
        self.run(Operation::Rename, from, || fs::rename(from, to))
    }

    /// A file, or a folder with all that is in it, if it is there.
    pub(crate) fn remove(&self, path: &Path) -> Result<()> {
        match path.symlink_metadata() {
            Ok(it) if it.is_dir() => self.run(Operation::Remove, path, || fs::remove_dir_all(path)),
            Ok(_) => self.run(Operation::Remove, path, || fs::remove_file(path)),
            Err(_) => Ok(()),
        }
    }
}

impl Output {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if let Err(error) = self.disk.ask(Operation::Write, &self.path) {
            // A disk that fills up takes a part of what it is given.
            let _ = self.file.write_all(&bytes[..bytes.len() / 2]);
            return Err(Error::io(&self.path)(error));
        }
        self.file.write_all(bytes).map_err(Error::io(&self.path))
    }

    pub fn sync(&self) -> Result<()> {
        self.disk.run(Operation::Sync, &self.path, || self.file.sync_data())
    }

    pub fn truncate(&self, length: u64) -> Result<()> {
        self.disk.run(Operation::Truncate, &self.path, || self.file.set_len(length))?;
        self.sync()
    }
}

/// The names in a folder, sorted. One that is not there has none.
pub(crate) fn list(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
    };
    let entries = entries.map_err(Error::io(folder))?;
    let mut names: Vec<_> = entries.iter().flat_map(|it| it.file_name().into_string()).collect();
    names.sort();
    Ok(names)
}

/// The first of `stem-1`, `stem-2` and so on that is not taken in `folder`.
pub(crate) fn unused_name(folder: &Path, stem: &str) -> String {
    let mut names = (1u64..).map(|number| format!("{stem}-{number}"));
    names.find(|name| !folder.join(name).exists()).expect("there is no end to them")
}

/// Keeps other networks out of a folder for as long as it lives.
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(folder: &Path) -> Result<Self> {
        let file = File::open(folder).map_err(Error::reading(folder))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { _file: file }),
            Err(fs::TryLockError::WouldBlock) => Err(Error::Locked(folder.into())),
            Err(fs::TryLockError::Error(error)) => Err(Error::io(folder)(error)),
        }
    }
}

/// A folder for work in progress, which goes when it is dropped.
pub struct Scratch {
    folder: tempfile::TempDir,
    /// Tells it from one that a crash left behind.
    _lock: Lock,
}

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        let folder = tempfile::TempDir::with_prefix_in(".cannery-", parent);
        let folder = folder.map_err(Error::io(parent))?;
        Ok(Self { _lock: Lock::take(folder.path())?, folder })
    }

    /// A path in it that is not yet taken.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("work")
    }
}
