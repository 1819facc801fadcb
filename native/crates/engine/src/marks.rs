//! The second memory of an instrumented module: its instruction counter, and its marks.
//!
//! An access sets the byte at `first + last`, where those number the units that hold its first and
//! its last byte. An even index is an access inside one unit and an odd index one that straddles
//! two, so a single store records either exactly. Reads are marked by 64 KiB region. Writes are
//! marked by 4 KiB page, and once more by region so that only those regions need be scanned.

use std::ops::Range;

use cannery_protocol::{MAX_WASM64_HEAP, WASM_PAGE};

pub const PAGE_BITS: u32 = 12;
pub const REGION_BITS: u32 = 16;
/// From the index of a page's mark to the number of its region.
pub const SUMMARY_SHIFT: u32 = REGION_BITS - PAGE_BITS + 1;
const MARKS_PER_REGION: usize = 1 << SUMMARY_SHIFT;
const REGIONS: usize = (MAX_WASM64_HEAP >> REGION_BITS) as usize;

/// An `i64`: the instructions left before the host must be asked for more.
pub const COUNTER: usize = 0;
/// Set by `data.drop`. A fresh instance would have the segment back, so this one is spent.
pub const SEGMENT_DROPPED: usize = 8;
pub const READ_REGIONS: usize = 64;
pub const WRITTEN_REGIONS: usize = READ_REGIONS + 2 * REGIONS;
pub const WRITTEN_PAGES: usize = WRITTEN_REGIONS + REGIONS;
/// A `u64` for each stretch of code that counts its runs.
pub const RUNS: usize =
    (WRITTEN_PAGES + MARKS_PER_REGION * REGIONS).next_multiple_of(WASM_PAGE as usize);

pub fn wasm_pages(stretches: usize) -> u64 {
    ((RUNS + size_of::<u64>() * stretches) as u64).div_ceil(WASM_PAGE)
}

pub struct Marks<'a>(pub &'a mut [u8]);

impl Marks<'_> {
    pub fn counter(&self) -> i64 {
        i64::from_le_bytes(*self.0[COUNTER..].first_chunk().expect("the counter is mapped"))
    }

    pub fn set_counter(&mut self, value: i64) {
        self.0[COUNTER..][..8].copy_from_slice(&value.to_le_bytes());
    }

    pub fn take_segment_dropped(&mut self) -> bool {
        std::mem::take(&mut self.0[SEGMENT_DROPPED]) != 0
    }

    /// Each stretch that has run since this was last called, and how often.
    pub fn take_runs(&mut self) -> Vec<(usize, u64)> {
        let counts = self.0[RUNS..].as_chunks_mut().0.iter_mut().enumerate();
        let ran = counts.filter(|(_, count)| **count != [0; 8]);
        ran.map(|(stretch, count)| (stretch, u64::from_le_bytes(std::mem::take(count)))).collect()
    }

    /// Clears the marks on a heap of `bytes`, and reports each as a range of bytes and whether it
    /// was written.
    pub fn drain(&mut self, bytes: usize, mut report: impl FnMut(Range<u64>, bool)) {
        let regions = bytes >> REGION_BITS;
        let (by_region, by_page) = self.0.split_at_mut(WRITTEN_PAGES);
        drain(&mut by_region[READ_REGIONS..][..2 * regions], |index| {
            report(span(index, REGION_BITS), false);
        });
        drain(&mut by_region[WRITTEN_REGIONS..][..regions], |region| {
            let first = region * MARKS_PER_REGION;
            drain(&mut by_page[first..][..MARKS_PER_REGION], |index| {
                report(span(first + index, PAGE_BITS), true);
            });
        });
    }
}

/// The one or two units that a mark stands for.
fn span(index: usize, bits: u32) -> Range<u64> {
    let (first, last) = (index as u64 / 2, (index as u64).div_ceil(2));
    first << bits..(last + 1) << bits
}

fn drain(marks: &mut [u8], mut visit: impl FnMut(usize)) {
    // Nearly all are clear, and a fold over a fixed width compiles to a few vector instructions.
    const WIDTH: usize = 256;
    let (chunks, rest) = marks.as_chunks_mut::<WIDTH>();
    let rest_start = chunks.len() * WIDTH;
    let marked = chunks
        .iter_mut()
        .enumerate()
        .filter(|(_, chunk)| chunk.iter().fold(0, |any, mark| any | mark) != 0)
        .map(|(number, chunk)| (number * WIDTH, &mut chunk[..]));
    for (start, chunk) in marked.chain([(rest_start, rest)]) {
        for (index, mark) in chunk.iter_mut().enumerate().filter(|(_, mark)| **mark != 0) {
            *mark = 0;
            visit(start + index);
        }
    }
}
