//! The part of a memory that is stored: layers of pages in files that never change.

use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Digest, Extent, PAGE_SIZE, Page, ZERO_PAGE};

/// A file that begins with whole pages, each in a numbered slot.
pub trait PageFile: Send + Sync {
    fn name(&self) -> &str;

    /// Mapped pages that are known to be sound. It unwinds if they are not.
    fn pages(&self, slot: u32, count: u32) -> &[Page];

    /// Like `pages`, for a pass over a whole file that should not leave it mapped.
    fn copy(&self, slot: u32, page: &mut Page);

    fn descriptor(&self) -> BorrowedFd<'_>;
}

/// Consecutive pages in consecutive slots, or with no slot, consecutive pages of zeros.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Run {
    pub first: u32,
    pub count: u32,
    pub slot: Option<u32>,
}

/// What one file holds of one memory.
pub struct Layer {
    pub file: Arc<dyn PageFile>,
    /// Its place among the file's layers.
    pub number: u32,
    /// In order, and not overlapping.
    pub runs: Vec<Run>,
}

/// A memory as a checkpoint holds it.
pub struct Base {
    /// Oldest first. A later layer hides the earlier ones.
    pub layers: Vec<Arc<Layer>>,
    pub digest: Digest,
    /// How many pages are not zero.
    pub pages: u64,
}

impl Run {
    /// Each page and its slot.
    pub fn pages(self) -> impl Iterator<Item = (u64, Option<u32>)> {
        (0..self.count).map(move |step| self.page(step))
    }

    fn page(self, step: u32) -> (u64, Option<u32>) {
        (u64::from(self.first) + u64::from(step), self.slot.map(|slot| slot + step))
    }
}

impl Layer {
    pub(crate) fn pages(&self) -> impl Iterator<Item = (u64, Option<u32>)> {
        self.runs.iter().flat_map(|run| run.pages())
    }

    pub(crate) fn holds(&self, index: u64) -> bool {
        self.find(index).is_some()
    }

    /// `Some(None)` is a page that this layer makes zero.
    fn find(&self, index: u64) -> Option<Option<u32>> {
        let after = self.runs.partition_point(|run| u64::from(run.first) <= index);
        let run = self.runs[..after].last()?;
        let step = index - u64::from(run.first);
        (step < run.count.into()).then(|| run.page(step as u32).1)
    }

    /// Says where it keeps those of `pages` that it has. A file is named by its content.
    pub(crate) fn describe(&self, pages: Range<u64>, hasher: &mut blake3::Hasher) {
        let end = |run: &Run| u64::from(run.first) + u64::from(run.count);
        let from = self.runs.partition_point(|run| end(run) <= pages.start);
        for run in self.runs[from..].iter().take_while(|run| u64::from(run.first) < pages.end) {
            let place = [run.first, run.count, run.slot.unwrap_or(u32::MAX)];
            hasher.update(self.file.name().as_bytes());
            hasher.update(place.map(u32::to_le_bytes).as_flattened());
        }
    }

    pub(crate) fn for_each_extent(&self, visit: &mut impl FnMut(Extent)) {
        for run in &self.runs {
            let Some(slot) = run.slot else {
                run.pages().for_each(|(index, _)| visit(Extent::page(index, &ZERO_PAGE)));
                continue;
            };
            let origin = Some((self.file.descriptor(), u64::from(slot) * PAGE_SIZE as u64));
            let pages = self.file.pages(slot, run.count);
            visit(Extent { first: run.first.into(), pages, origin });
        }
    }
}

impl Base {
    /// With those that later layers hide, so `pages` is no more than this.
    pub fn stored_pages(&self) -> u64 {
        let runs = self.layers.iter().flat_map(|layer| &layer.runs);
        runs.filter(|run| run.slot.is_some()).map(|run| u64::from(run.count)).sum()
    }

    /// Where a page is, unless it is zero.
    pub(crate) fn locate(&self, index: u64) -> Option<(&dyn PageFile, u32)> {
        let mut newest_first = self.layers.iter().rev();
        let (layer, slot) = newest_first.find_map(|layer| Some((layer, layer.find(index)?)))?;
        Some((&*layer.file, slot?))
    }
}
