//! A sparse memory that is copied in constant time.
//!
//! A [`PageMap`] is a persistent delta in memory over the layers that the last checkpoint stored.
//! This crate only reads those. Which files there are, and when they merge, is for `storage`.

mod delta;
mod digest;
mod layer;
mod version;

use std::fmt;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use itertools::{Either, Itertools};

pub use self::delta::CHUNK_PAGES;
use self::delta::{Delta, Leaf};
pub use self::digest::Digest;
pub use self::layer::{Base, Layer, PageFile, Run};
pub use self::version::{Patch, Version};

pub const PAGE_SIZE: usize = 4096;
pub type Page = [u8; PAGE_SIZE];

static ZERO_PAGE: Page = [0; PAGE_SIZE];

/// A memory in which every page that was never written is zero.
#[derive(Clone, Default)]
pub struct PageMap {
    base: Option<Arc<Base>>,
    delta: Delta,
}

/// Consecutive pages of a memory.
pub struct Extent<'a> {
    pub first: u64,
    pub pages: &'a [Page],
    /// The file that holds them and their offset in it, for whoever would rather map than copy.
    pub origin: Option<(BorrowedFd<'a>, u64)>,
}

/// Where the content of a page is to be had.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Zeros,
    /// The digest is the same only for the same content at the same index.
    Memory(&'a Page, Digest),
    File(&'a dyn PageFile, u32),
}

impl PageMap {
    pub fn page(&self, index: u64) -> &Page {
        self.delta.get(index).unwrap_or_else(|| stored_page(&self.base, index))
    }

    pub fn page_mut(&mut self, index: u64) -> &mut Page {
        self.delta.get_mut(index, || stored_page(&self.base, index))
    }

    /// Where the old page is shared, this spares copying it first.
    pub fn set_page(&mut self, index: u64, page: &Page) {
        self.delta.insert(index, Leaf::new(page));
    }

    pub fn read(&self, offset: u64, buffer: &mut [u8]) {
        for (index, in_page, in_buffer) in spans(offset, buffer.len()) {
            buffer[in_buffer].copy_from_slice(&self.page(index)[in_page]);
        }
    }

    /// Writes `data`, leaving shared the pages that it does not change.
    pub fn write(&mut self, offset: u64, data: &[u8]) {
        for (index, in_page, in_data) in spans(offset, data.len()) {
            let data = &data[in_data];
            if self.page(index)[in_page.clone()] != *data {
                self.page_mut(index)[in_page].copy_from_slice(data);
            }
        }
    }

    /// Holds `other`'s copy of each written page that the two have alike, and lets its own go.
    pub fn share_with(&mut self, other: &Self) {
        other.delta.for_each_change_from(&Delta::default(), &mut |index, leaf| {
            if let Some(leaf) = leaf.filter(|it| self.delta.get(index) == Some(&it.page)) {
                self.delta.insert(index, leaf.clone());
            }
        });
    }

    /// Visits what must be written, in this order, over a copy of `other` to make it one of `self`.
    /// The work follows what the two do not share.
    pub fn for_each_change_from(&self, other: &Self, mut visit: impl FnMut(Extent)) {
        let pairs = self.layers().iter().zip(other.layers());
        let shared = pairs.take_while(|(ours, theirs)| Arc::ptr_eq(ours, theirs)).count();
        let (ours, theirs) = (&self.layers()[shared..], &other.layers()[shared..]);
        if ours.is_empty() && theirs.is_empty() {
            return self.delta.for_each_change_from(&other.delta, &mut |index, leaf| {
                let page = leaf.map_or_else(|| stored_page(&self.base, index), |leaf| &leaf.page);
                visit(Extent::page(index, page));
            });
        }
        let stored = theirs.iter().flat_map(|layer| layer.pages()).map(|(index, _)| index);
        for index in stored.chain(other.delta.leaves().into_iter().map(|(index, _)| index)) {
            if !ours.iter().any(|layer| layer.holds(index)) {
                visit(Extent::page(index, self.page(index)));
            }
        }
        ours.iter().for_each(|layer| layer.for_each_extent(&mut visit));
        for (index, leaf) in self.delta.leaves() {
            visit(Extent::page(index, &leaf.page));
        }
    }

    /// The pages that are not zero, in order.
    pub fn indices(&self) -> impl Iterator<Item = u64> {
        self.pages_above(0).filter(|(_, it)| !matches!(it, Source::Zeros)).map(|(index, _)| index)
    }

    /// A hash of the content alone. Only what changed since the last one is hashed again.
    pub fn digest(&self) -> Digest {
        let change = self.delta.change(&|index| self.stored_digest(index));
        self.base.as_ref().map_or(Digest::ZERO, |base| base.digest) + change
    }

    /// Stands for the content of a chunk without reading what is stored of it: chunks with one
    /// fingerprint are alike, in any process. A chunk that was never written has none.
    pub fn fingerprint(&self, chunk: u64) -> Option<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        let pages = chunk * CHUNK_PAGES..(chunk + 1) * CHUNK_PAGES;
        self.layers().iter().for_each(|layer| layer.describe(pages.clone(), &mut hasher));
        if let Some(change) = self.delta.change_in(chunk, &|index| self.stored_digest(index)) {
            hasher.update(&change.to_bytes());
        }
        (hasher.count() > 0).then(|| hasher.update(&chunk.to_le_bytes()).finalize())
    }

    fn stored_digest(&self, index: u64) -> Digest {
        match self.locate(index) {
            Some((file, slot)) => Digest::of(index, &file.pages(slot, 1)[0]),
            None => Digest::ZERO,
        }
    }

    fn locate(&self, index: u64) -> Option<(&dyn PageFile, u32)> {
        self.base.as_ref()?.locate(index)
    }
}

/// What it takes to store a memory, and to go on from what was stored.
impl PageMap {
    pub fn layers(&self) -> &[Arc<Layer>] {
        self.base.as_ref().map_or(&[], |base| &base.layers)
    }

    /// Whether its layers hold all of it.
    pub fn is_stored(&self) -> bool {
        self.delta.is_empty()
    }

    /// How many pages are not zero.
    pub fn page_count(&self) -> u64 {
        let stored = self.base.as_ref().map_or(0, |base| base.pages);
        self.delta.leaves().into_iter().fold(stored, |count, (index, leaf)| {
            // A forged checkpoint may count too few.
            (count + u64::from(leaf.page != ZERO_PAGE))
                .saturating_sub(self.locate(index).is_some().into())
        })
    }

    /// In order, the pages that lie above the first `kept` layers, as one new layer would hold them.
    pub fn pages_above(&self, kept: usize) -> impl Iterator<Item = (u64, Source<'_>)> {
        let written =
            self.delta.leaves().into_iter().map(|(index, leaf)| match leaf.digest(index) {
                Digest::ZERO => (index, Source::Zeros),
                digest => (index, Source::Memory(&leaf.page, digest)),
            });
        let stored = self.layers()[kept..].iter().rev().map(|layer| {
            let source = |slot| Source::File(&*layer.file, slot);
            layer.pages().map(move |(index, slot)| (index, slot.map_or(Source::Zeros, source)))
        });
        let newest_first = [Either::Left(written)].into_iter().chain(stored.map(Either::Right));
        newest_first
            .enumerate()
            .map(|(age, pages)| pages.map(move |(index, source)| (index, age, source)))
            .kmerge_by(|a, b| (a.0, a.1) < (b.0, b.1))
            .dedup_by(|a, b| a.0 == b.0)
            .map(|(index, _, source)| (index, source))
    }

    /// Moves onto `stored`, which has the content of `earlier`, and so lets go of the pages that
    /// were written before then. It does nothing unless this shares its base with `earlier`.
    pub fn rebase(&mut self, earlier: &Self, stored: &Self) {
        if self.base.as_ref().map(Arc::as_ptr) != earlier.base.as_ref().map(Arc::as_ptr) {
            return;
        }
        let written_since = Patch::between(earlier, self);
        *self = stored.clone();
        written_since.apply(self);
    }
}

impl From<Base> for PageMap {
    fn from(base: Base) -> Self {
        let base = (!base.layers.is_empty()).then(|| Arc::new(base));
        Self { base, delta: Delta::default() }
    }
}

/// In a state's hash and in its file, a memory stands as its digest.
impl serde::Serialize for PageMap {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest().serialize(serializer)
    }
}

impl fmt::Debug for PageMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PageMap({:x?})", self.digest())
    }
}

impl<'a> Extent<'a> {
    fn page(index: u64, page: &'a Page) -> Self {
        Self { first: index, pages: std::slice::from_ref(page), origin: None }
    }
}

fn stored_page(base: &Option<Arc<Base>>, index: u64) -> &Page {
    let place = base.as_ref().and_then(|base| base.locate(index));
    place.map_or(&ZERO_PAGE, |(file, slot)| &file.pages(slot, 1)[0])
}

/// Cuts a run of bytes at page boundaries: each page, the part of it, and the part of the run.
fn spans(offset: u64, length: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let position = offset + done as u64;
        let start = position as usize % PAGE_SIZE;
        let size = (PAGE_SIZE - start).min(length - done);
        done += size;
        (size > 0).then(|| (position / PAGE_SIZE as u64, start..start + size, done - size..done))
    })
}
