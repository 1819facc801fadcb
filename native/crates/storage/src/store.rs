//! A subnet's folder in use: recovered on opening, then added to and pruned.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::disk::{list, unused_name};
use crate::history::{CHECKPOINTS, CONTINUED, LOG, checkpoint_path, file_identity, segment_path};
use crate::log::Log;
use crate::tip::Tip;
use crate::{
    Checkpoint, Contents, Disk, Error, History, Lock, Replay, Result, Written, catch_damage,
};

const TIP: &str = "tip";
const TRASH: &str = "trash";
const DAMAGED: &str = "damaged";
/// It is there if damage was met while the subnet ran.
const SUSPECT: &str = "suspect";
/// A larger checkpoint is checked as it is read, so that opening it is quick.
const CHECKED_ON_OPENING: u64 = 256 << 20;
const KEPT_CHECKPOINTS: std::ops::RangeInclusive<usize> = 2..=10;
/// Checkpoints beyond the least number stay only while the folder is within either of these.
const MAX_FOLDER_PERCENT_OF_LIVE: u64 = 240;
const FREE_BYTES: u64 = 1 << 20;

pub struct Store {
    disk: Disk,
    folder: PathBuf,
    log: Log,
    serial: u64,
    _lock: Lock,
}

pub struct Recovered<T> {
    pub store: Store,
    pub state: T,
    /// The one that it was rebuilt from.
    pub checkpoint: Checkpoint,
    /// What was wrong with each later one. They have been moved aside.
    pub passed_over: Vec<Error>,
}

/// The right to write one checkpoint, which may be used on another thread.
pub struct Writer {
    disk: Disk,
    folder: PathBuf,
    serial: u64,
}

impl Store {
    /// Makes a subnet's folder that begins at `checkpoint`.
    pub fn create(disk: &Disk, folder: &Path, checkpoint: &Checkpoint) -> Result<()> {
        checkpoint.link(disk, &checkpoint_path(folder, 0))?;
        disk.sync(&folder.join(CHECKPOINTS))?;
        disk.make_folder(&folder.join(LOG))?;
        Log::create(disk, &segment_path(folder, 0))?;
        disk.sync(folder)
    }

    /// `rebuild` is given the newest checkpoint and must replay all that follows it. If that
    /// checkpoint is damaged it is given the one before. Nothing changes unless it succeeds.
    pub fn open<T>(
        disk: &Disk,
        folder: &Path,
        mut rebuild: impl FnMut(&Checkpoint, &mut Replay) -> Result<T>,
    ) -> Result<Recovered<T>> {
        let lock = Lock::take(folder)?;
        let history = History::read(folder)?;
        let alarm = folder.join(SUSPECT);
        let mut attempt = |serial, is_suspect: bool| {
            let checkpoint =
                Checkpoint { alarm: Some(alarm.clone()), ..history.checkpoint(serial)? };
            if is_suspect || checkpoint.bytes() <= CHECKED_ON_OPENING {
                checkpoint.verify()?;
            }
            let mut replay = history.replay(serial)?;
            let state = catch_damage(|| rebuild(&checkpoint, &mut replay))??;
            Ok((state, checkpoint, replay.serial, replay.reader.offset))
        };

        let mut passed_over = Vec::new();
        for &serial in history.checkpoints.iter().rev() {
            match attempt(serial, alarm.exists() || !passed_over.is_empty()) {
                Err(Error::Damaged { path, problem }) if !path.starts_with(folder.join(LOG)) => {
                    passed_over.push(Error::Damaged { path, problem });
                }
                Err(error) => return Err(passed_over.into_iter().next().unwrap_or(error)),
                Ok((state, checkpoint, last, end)) => {
                    tidy(disk, &history, serial, last)?;
                    let log = Log::resume(disk, &segment_path(folder, last), end)?;
                    let (disk, folder) = (disk.clone(), folder.into());
                    let store = Self { disk, folder, log, serial: last, _lock: lock };
                    return Ok(Recovered { store, state, checkpoint, passed_over });
                }
            }
        }
        Err(passed_over.swap_remove(0))
    }

    /// The record is safe only after the next `sync`.
    pub fn append(&mut self, record: &[u8]) -> Result<()> {
        assert_ne!(record, CONTINUED);
        self.log.append(record)
    }

    pub fn sync(&mut self) -> Result<()> {
        self.log.sync()
    }

    /// Since the last checkpoint was begun.
    pub fn logged_bytes(&self) -> u64 {
        self.log.bytes
    }

    /// Starts a new segment, for what follows the state that the writer will be given.
    pub fn begin_checkpoint(&mut self) -> Result<Writer> {
        let next = Log::create(&self.disk, &segment_path(&self.folder, self.serial + 1))?;
        self.log.append(CONTINUED)?;
        self.log.sync()?;
        (self.log, self.serial) = (next, self.serial + 1);
        Ok(Writer { disk: self.disk.clone(), folder: self.folder.clone(), serial: self.serial })
    }
}

/// Clears what a crash left, and moves aside the checkpoints after the one that proved sound.
fn tidy(disk: &Disk, history: &History, sound: u64, last_segment: u64) -> Result<()> {
    let folder = &history.folder;
    for &serial in history.checkpoints.iter().filter(|&&serial| serial > sound) {
        let aside = folder.join(DAMAGED);
        disk.make_folder(&aside)?;
        let name = unused_name(&aside, "checkpoint");
        disk.rename(&checkpoint_path(folder, serial), &aside.join(name))?;
    }
    for &empty in history.segments.iter().filter(|&&serial| serial > last_segment) {
        disk.remove(&segment_path(folder, empty))?;
    }
    [TIP, TRASH, SUSPECT].iter().try_for_each(|name| disk.remove(&folder.join(name)))
}

impl Writer {
    pub fn write(&self, previous: &Checkpoint, contents: &Contents) -> Result<Written> {
        let [path, alarm] = [TIP, SUSPECT].map(|name| self.folder.join(name));
        let (disk, folder) = (&self.disk, &checkpoint_path(&self.folder, self.serial));
        Tip { disk, path: &path, folder, previous: Some(previous), alarm: Some(&alarm) }
            .write(contents)
    }

    /// Removes the oldest checkpoints, and the segments that only they had need of.
    pub fn prune(&self, written: &Written) -> Result<()> {
        if self.folder.join(SUSPECT).exists() {
            // The newer ones share the damage, so the way back must stay.
            return Ok(());
        }
        let history = History::read(&self.folder)?;
        let allowance = FREE_BYTES.max(written.live_bytes * MAX_FOLDER_PERCENT_OF_LIVE / 100);
        let (mut counted, mut bytes, mut oldest) = (BTreeSet::new(), 0, self.serial);
        for (count, &serial) in (1..=*KEPT_CHECKPOINTS.end()).zip(history.checkpoints.iter().rev())
        {
            let checkpoint = checkpoint_path(&self.folder, serial);
            let files = list(&checkpoint)?.into_iter().map(|name| checkpoint.join(name));
            let segments = (serial..oldest).map(|serial| segment_path(&self.folder, serial));
            let new = files.chain(segments).filter(|path| counted.insert(file_identity(path)));
            bytes += new.flat_map(|path| path.metadata()).map(|it| it.len()).sum::<u64>();
            if count > *KEPT_CHECKPOINTS.start() && bytes > allowance {
                break;
            }
            oldest = serial;
        }

        let trash = self.folder.join(TRASH);
        for &serial in history.checkpoints.iter().filter(|&&serial| serial < oldest) {
            // Renamed first, or a crash could leave half of it to be taken for damage.
            self.disk.remove(&trash)?;
            self.disk.rename(&checkpoint_path(&self.folder, serial), &trash)?;
        }
        self.disk.remove(&trash)?;
        let mut spent = history.segments.iter().filter(|&&serial| serial < oldest);
        spent.try_for_each(|&serial| self.disk.remove(&segment_path(&self.folder, serial)))
    }
}
