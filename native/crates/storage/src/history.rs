//! Reads a subnet's folder, and changes nothing in it.
//!
//! Checkpoints and log segments share serial numbers: segment `n` holds what came after checkpoint
//! `n`. A segment is made before its checkpoint is, so a crash can leave one without the other.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::disk::list;
use crate::log::Reader;
use crate::{Checkpoint, Disk, Error, Result};

pub(crate) const CHECKPOINTS: &str = "checkpoints";
pub(crate) const LOG: &str = "log";
/// The last record of every segment but the newest, so that a missing segment is noticed.
pub(crate) const CONTINUED: &[u8] = b"";

pub struct History {
    pub(crate) folder: PathBuf,
    /// The folder that this one is a frozen copy of, or else the same.
    original: PathBuf,
    /// Serial numbers, oldest first.
    pub checkpoints: Vec<u64>,
    pub(crate) segments: Vec<u64>,
}

/// The records that follow a checkpoint, through all segments.
pub struct Replay<'a> {
    history: &'a History,
    pub(crate) reader: Reader,
    /// Of the segment being read.
    pub serial: u64,
}

impl History {
    pub fn read(folder: &Path) -> Result<Self> {
        let serials = |name| -> Result<Vec<u64>> {
            let names = list(&folder.join(name))?;
            Ok(Vec::from_iter(names.iter().flat_map(|it| it.parse()).collect::<BTreeSet<_>>()))
        };
        let (checkpoints, segments) = (serials(CHECKPOINTS)?, serials(LOG)?);
        if checkpoints.is_empty() {
            return Err(Error::damaged(folder, "it has no checkpoint"));
        }
        Ok(Self { folder: folder.into(), original: folder.into(), checkpoints, segments })
    }

    pub fn checkpoint(&self, serial: u64) -> Result<Checkpoint> {
        Checkpoint::open(&checkpoint_path(&self.folder, serial))
    }

    pub fn replay(&self, serial: u64) -> Result<Replay<'_>> {
        let reader = Reader::open(&segment_path(&self.folder, serial))?;
        Ok(Replay { history: self, reader, serial })
    }

    /// Reads every byte, and returns all that is wrong.
    pub fn verify(&self) -> Vec<Error> {
        let mut sound = BTreeSet::new();
        let mut verify_checkpoint = |serial| {
            let checkpoint = self.checkpoint(serial)?;
            for entry in &checkpoint.manifest.files {
                let identity = file_identity(&checkpoint.folder.join(&entry.name));
                if identity.is_none() || !sound.contains(&identity) {
                    checkpoint.verify_file(entry)?;
                    sound.insert(identity);
                }
            }
            Ok(())
        };
        let verify_log = || {
            let mut replay = self.replay(self.checkpoints[0])?;
            while replay.next_record()?.is_some() {}
            Ok(())
        };
        let checkpoints = self.checkpoints.iter().map(|&serial| verify_checkpoint(serial));
        let errors = checkpoints.chain([verify_log()]).filter_map(Result::err);
        errors.map(|error| self.as_in_original(error)).collect()
    }

    /// An error in a frozen copy, with the path that its user knows.
    pub fn as_in_original(&self, mut error: Error) -> Error {
        if let Error::Damaged { path, .. }
        | Error::Diverged { path, .. }
        | Error::TooNew { path, .. } = &mut error
            && let Ok(rest) = path.strip_prefix(&self.folder)
        {
            *path = self.original.join(rest);
        }
        error
    }

    /// A copy in `into` that stays still while the subnet in `folder` goes on.
    pub fn freeze(disk: &Disk, folder: &Path, into: &Path) -> Result<Self> {
        loop {
            let before = Self::read(folder)?;
            let copied = before.copy(disk, into);
            let after = Self::read(folder)?;
            if (before.checkpoints, before.segments) == (after.checkpoints, after.segments) {
                return Ok(Self {
                    original: folder.into(),
                    ..copied.and_then(|()| Self::read(into))?
                });
            }
            disk.remove(into)?;
        }
    }

    /// Damage is copied with the rest, for a reader to find.
    fn copy(&self, disk: &Disk, into: &Path) -> Result<()> {
        for &serial in &self.checkpoints {
            let [from, to] = [&self.folder, into].map(|folder| checkpoint_path(folder, serial));
            disk.make_folder(&to)?;
            list(&from)?.iter().try_for_each(|name| disk.link(&from.join(name), &to.join(name)))?;
        }
        disk.make_folder(&into.join(LOG))?;
        // Newest first, so that none has records unless the one before it has its end.
        self.segments.iter().rev().try_for_each(|&serial| {
            disk.copy(&segment_path(&self.folder, serial), &segment_path(into, serial))
        })
    }
}

impl Replay<'_> {
    pub fn path(&self) -> &Path {
        &self.reader.path
    }

    pub fn next_record(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            match self.reader.next_record()? {
                Some(record) if record == CONTINUED => {
                    *self = self.history.replay(self.serial + 1)?
                }
                Some(record) => return Ok(Some(record)),
                None => return self.check_end().map(|()| None),
            }
        }
    }

    /// A later segment is left by a crash only while it is empty, and has no checkpoint.
    fn check_end(&self) -> Result<()> {
        let History { folder, checkpoints, segments, .. } = self.history;
        let mut goes_on = checkpoints.last() > Some(&self.serial);
        for &later in segments.iter().filter(|&&serial| serial > self.serial) {
            goes_on |= Reader::open(&segment_path(folder, later))?.next_record()?.is_some();
        }
        if goes_on { Err(Error::damaged(self.path(), "it is cut short")) } else { Ok(()) }
    }
}

pub(crate) fn checkpoint_path(folder: &Path, serial: u64) -> PathBuf {
    folder.join(CHECKPOINTS).join(format!("{serial:08}"))
}

pub(crate) fn segment_path(folder: &Path, serial: u64) -> PathBuf {
    folder.join(LOG).join(format!("{serial:08}"))
}

/// The same for all the links to one file.
pub(crate) fn file_identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
