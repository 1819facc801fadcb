//! An overlay file: the pages that one checkpoint added to all memories, and then an index of them.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cannery_pages::{Digest, Layer, PAGE_SIZE, Page, PageFile, Run, Source};
use memmap2::Mmap;

use crate::manifest::{CHUNK, Entry, EntryWriter, OVERLAY};
use crate::{Disk, Error, Hash, Result, decode};

const PAGE: u64 = PAGE_SIZE as u64;
const UNNAMED: &str = "overlay";

pub struct Overlay {
    entry: Entry,
    path: PathBuf,
    file: File,
    mapped: Mmap,
    /// For each chunk, whether it is known to be sound.
    checked: Box<[AtomicBool]>,
    /// A file to make on finding damage, so that the next opening checks everything.
    alarm: Option<PathBuf>,
}

impl Overlay {
    /// Reads only the index, and returns the layers that it lists.
    pub fn open(folder: &Path, entry: &Entry, alarm: Option<&Path>) -> Result<Vec<Arc<Layer>>> {
        let path = folder.join(&entry.name);
        let overlay = Self::map(entry.open(folder)?, path, entry, alarm, false)?;
        let index = overlay.read_index()?;
        Ok(overlay.into_layers(index))
    }

    fn map(
        file: File,
        path: PathBuf,
        entry: &Entry,
        alarm: Option<&Path>,
        is_checked: bool,
    ) -> Result<Self> {
        // SAFETY: an overlay is written once, before it is mapped, and is only ever unlinked.
        // Other programs are trusted to leave it alone: cutting it short would cause a SIGBUS.
        let mapped = unsafe { Mmap::map(&file) }.map_err(Error::io(&path))?;
        let checked = entry.chunks.iter().map(|_| AtomicBool::new(is_checked)).collect();
        Ok(Self { entry: entry.clone(), path, file, mapped, checked, alarm: alarm.map(Into::into) })
    }

    fn into_layers(self, index: Vec<Vec<Run>>) -> Vec<Arc<Layer>> {
        let file = Arc::new(self);
        let layer = |(number, runs)| Arc::new(Layer { file: file.clone(), number, runs });
        (0..).zip(index).map(layer).collect()
    }

    fn read_index(&self) -> Result<Vec<Vec<Run>>> {
        let amiss = || Error::damaged(&self.path, "its index is amiss");
        let end = self.entry.bytes.checked_sub(4).ok_or_else(amiss)?;
        let slots = self.read(end..end + 4)?.try_into().map_err(|_| amiss())?;
        let slots = u32::from_le_bytes(slots);
        let start =
            Some(u64::from(slots) * PAGE).filter(|&start| start <= end).ok_or_else(amiss)?;
        let (_, index): (Hash, Vec<Vec<Run>>) = decode(self.read(start..end)?, &self.path)?;

        let ends_by = |start: u32, run: &Run, limit: u32| {
            start.checked_add(run.count).is_some_and(|end| run.count > 0 && end <= limit)
        };
        let is_sound = |runs: &Vec<Run>| {
            runs.iter().all(|run| run.slot.is_none_or(|slot| ends_by(slot, run, slots)))
                && runs.is_sorted_by(|run, next| ends_by(run.first, run, next.first))
        };
        index.iter().all(is_sound).then_some(index).ok_or_else(amiss)
    }

    fn read(&self, range: Range<u64>) -> Result<&[u8]> {
        self.check(range.clone())?;
        Ok(&self.mapped[range.start as usize..range.end as usize])
    }

    fn check(&self, range: Range<u64>) -> Result<()> {
        for chunk in (range.start / CHUNK) as usize..range.end.div_ceil(CHUNK) as usize {
            if !self.checked[chunk].load(Relaxed) {
                self.entry.read_chunk(&self.file, chunk, &self.path)?;
                self.checked[chunk].store(true, Relaxed);
            }
        }
        Ok(())
    }

    fn raise(&self, error: Error) -> ! {
        let _at_best = self.alarm.as_ref().map(File::create);
        error.unwind()
    }
}

impl PageFile for Overlay {
    fn name(&self) -> &str {
        &self.entry.name
    }

    fn pages(&self, slot: u32, count: u32) -> &[Page] {
        self.read(bytes_of(slot, count)).unwrap_or_else(|error| self.raise(error)).as_chunks().0
    }

    fn copy(&self, slot: u32, page: &mut Page) {
        let range = bytes_of(slot, 1);
        self.check(range.clone())
            .and_then(|()| {
                self.file.read_exact_at(page, range.start).map_err(Error::io(&self.path))
            })
            .unwrap_or_else(|error| self.raise(error));
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

fn bytes_of(slot: u32, count: u32) -> Range<u64> {
    u64::from(slot) * PAGE..(u64::from(slot) + u64::from(count)) * PAGE
}

/// Canisters made from one module, and a canister and its snapshots, have pages in common.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Content(Digest),
    Place(*const (), u32),
}

pub struct OverlayWriter {
    output: EntryWriter,
    index: Vec<Vec<Run>>,
    slots: HashMap<Identity, u32>,
}

impl OverlayWriter {
    pub fn create(disk: &Disk, tip: &Path) -> Result<Self> {
        let output = EntryWriter::create(disk, &tip.join(UNNAMED))?;
        Ok(Self { output, index: Vec::new(), slots: HashMap::new() })
    }

    /// Returns the layer's number.
    pub fn add_layer<'a>(
        &mut self,
        pages: impl Iterator<Item = (u64, Source<'a>)>,
    ) -> Result<usize> {
        let mut runs: Vec<Run> = Vec::new();
        for (index, source) in pages {
            let (first, slot) = (index as u32, self.add_page(source)?);
            let leads_here = |run: &&mut Run| {
                (run.first + run.count, run.slot.map(|slot| slot + run.count)) == (first, slot)
            };
            match runs.last_mut().filter(leads_here) {
                Some(run) => run.count += 1,
                None => runs.push(Run { first, count: 1, slot }),
            }
        }
        self.index.push(runs);
        Ok(self.index.len() - 1)
    }

    fn add_page(&mut self, source: Source) -> Result<Option<u32>> {
        let identity = match source {
            Source::Zeros => return Ok(None),
            Source::Memory(_, digest) => Identity::Content(digest),
            Source::File(file, slot) => Identity::Place(std::ptr::from_ref(file).cast(), slot),
        };
        let next = (self.output.bytes / PAGE) as u32;
        let slot = *self.slots.entry(identity).or_insert(next);
        match source {
            Source::Memory(page, _) if slot == next => self.output.write(page)?,
            Source::File(file, from) if slot == next => {
                let mut page = [0; PAGE_SIZE];
                file.copy(from, &mut page);
                self.output.write(&page)?;
            }
            _ => {}
        }
        Ok(Some(slot))
    }

    /// The file is named by its content, which `parent`, the root hash of the checkpoint before,
    /// keeps from ever being that of an older overlay. The tip will be known as `folder`.
    pub fn finish(
        mut self,
        disk: &Disk,
        [tip, folder]: [&Path; 2],
        parent: Hash,
        alarm: Option<&Path>,
    ) -> Result<(Entry, Vec<Arc<Layer>>)> {
        let slots = (self.output.bytes / PAGE) as u32;
        self.output.write(&rmp_serde::to_vec(&(parent, &self.index)).expect("it is plain data"))?;
        self.output.write(&slots.to_le_bytes())?;
        let entry = self.output.finish(|chunks| {
            let hashes: Vec<_> = chunks.iter().map(|hash| hash.0).collect();
            format!("{}{OVERLAY}", Hash::of(hashes.as_flattened()))
        })?;
        disk.rename_unsynced(&tip.join(UNNAMED), &tip.join(&entry.name))?;
        let overlay =
            Overlay::map(entry.open(tip)?, folder.join(&entry.name), &entry, alarm, true)?;
        Ok((entry, overlay.into_layers(self.index)))
    }
}
