//! A set of nodes as a bit mask.

use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeSet(u128);

impl NodeSet {
    pub fn all(nodes: usize) -> Self {
        Self((1 << nodes) - 1)
    }

    pub fn contains(self, node: usize) -> bool {
        self.0 >> node & 1 == 1
    }

    /// Whether the node is new to the set.
    pub fn insert(&mut self, node: usize) -> bool {
        let is_new = !self.contains(node);
        self.0 |= 1 << node;
        is_new
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lowest = self.0.trailing_zeros() as usize;
            self.0 &= self.0.checked_sub(1)?;
            Some(lowest)
        })
    }
}

impl FromIterator<usize> for NodeSet {
    fn from_iter<I: IntoIterator<Item = usize>>(nodes: I) -> Self {
        Self(nodes.into_iter().fold(0, |mask, node| mask | 1 << node))
    }
}

impl BitAnd for NodeSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for NodeSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for NodeSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
