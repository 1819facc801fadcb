//! A hash of a memory's content that does not depend on how the content is laid out.

use std::iter::Sum;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::{Page, ZERO_PAGE};

/// The sum of the hashes of the pages that are not zero.
///
/// A sum can be brought up to date from the pages that changed, with no tree of hashes over those
/// that did not. It shows up accidents, and is no defence against a forger.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Digest([u128; 2]);

impl Digest {
    pub const ZERO: Self = Self([0; 2]);

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        self.0.map(u128::to_le_bytes).concat()
    }

    pub(crate) fn of(index: u64, page: &Page) -> Self {
        if *page == ZERO_PAGE {
            return Self::ZERO;
        }
        let mut key = [0; blake3::KEY_LEN];
        key[..8].copy_from_slice(&index.to_le_bytes());
        let hash = blake3::keyed_hash(&key, page);
        let (halves, _) = hash.as_bytes().as_chunks();
        Self([halves[0], halves[1]].map(u128::from_le_bytes))
    }
}

impl Add for Digest {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([0, 1].map(|half| self.0[half].wrapping_add(other.0[half])))
    }
}

impl Sub for Digest {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self([0, 1].map(|half| self.0[half].wrapping_sub(other.0[half])))
    }
}

impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(digests: I) -> Self {
        digests.fold(Self::ZERO, Add::add)
    }
}
