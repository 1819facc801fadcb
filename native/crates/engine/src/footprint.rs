//! The part of one memory that a message has touched.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::marks::{PAGE_BITS, REGION_BITS};

const PAGES_PER_REGION: u64 = 1 << (REGION_BITS - PAGE_BITS);

#[derive(Default)]
pub struct Footprint {
    regions: BTreeMap<u64, Region>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub regions_accessed: u64,
    pub regions_written: u64,
    pub pages_accessed: u64,
    pub pages_written: u64,
}

#[derive(Default)]
struct Region {
    /// A bit for each page.
    accessed: u16,
    written: u16,
    counted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
    /// A read that mainnet serves without mapping the region, and so does not charge for.
    UnmappedRead,
}

impl Footprint {
    pub fn add(&mut self, bytes: Range<u64>, touch: Touch) {
        let counts = &mut self.counts;
        for (number, pages) in by_region(bytes) {
            let region = self.regions.entry(number).or_default();
            counts.pages_accessed += u64::from((pages & !region.accessed).count_ones());
            region.accessed |= pages;
            if touch != Touch::UnmappedRead {
                counts.regions_accessed += u64::from(!std::mem::replace(&mut region.counted, true));
            }
            if touch == Touch::Write {
                counts.regions_written += u64::from(region.written == 0);
                counts.pages_written += u64::from((pages & !region.written).count_ones());
                region.written |= pages;
            }
        }
    }

    pub fn overlaps(&self, bytes: Range<u64>) -> bool {
        by_region(bytes).any(|(number, pages)| {
            self.regions.get(&number).is_some_and(|region| region.accessed & pages != 0)
        })
    }

    pub fn written_pages(&self) -> impl Iterator<Item = u64> {
        self.regions.iter().flat_map(|(number, region)| {
            (0..PAGES_PER_REGION)
                .filter(|page| region.written >> page & 1 == 1)
                .map(move |page| number * PAGES_PER_REGION + page)
        })
    }
}

/// The regions that a range covers, each with a bit for every page of it that is covered.
fn by_region(bytes: Range<u64>) -> impl Iterator<Item = (u64, u16)> {
    let (first, end) = match bytes.is_empty() {
        true => (0, 0),
        false => (bytes.start >> PAGE_BITS, bytes.end.div_ceil(1 << PAGE_BITS)),
    };
    (first / PAGES_PER_REGION..end.div_ceil(PAGES_PER_REGION)).map(move |number| {
        let below = |page: u64| {
            (1u32 << page.saturating_sub(number * PAGES_PER_REGION).min(PAGES_PER_REGION)) - 1
        };
        (number, (below(end) & !below(first)) as u16)
    })
}
