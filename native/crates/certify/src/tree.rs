//! The state tree, and witnesses that reveal parts of it.

use std::collections::BTreeMap;

use ic_certification::{Hash, HashTree, empty, fork, label, leaf, pruned};

pub type Path = Vec<Vec<u8>>;

/// Only the parts of the state that a request asks about are ever built and hashed.
pub enum Tree {
    Leaf(Vec<u8>),
    Branch(BTreeMap<Vec<u8>, Tree>),
    /// A branch with more children than these. A witness says of the others that they are
    /// unknown, as it would had they been pruned.
    Excerpt(Box<Tree>),
}

impl Tree {
    pub fn leaf(bytes: impl AsRef<[u8]>) -> Self {
        Self::Leaf(bytes.as_ref().to_vec())
    }

    pub fn number(number: u64) -> Self {
        let mut bytes = Vec::new();
        leb128::write::unsigned(&mut bytes, number).expect("a Vec takes every write");
        Self::Leaf(bytes)
    }

    pub fn branch<L: AsRef<[u8]>>(children: impl IntoIterator<Item = (L, Self)>) -> Self {
        Self::Branch(children.into_iter().map(|(name, it)| (name.as_ref().to_vec(), it)).collect())
    }

    /// Some children of a large branch. With none, it is the proof that the branch lacks them.
    pub fn excerpt<L: AsRef<[u8]>>(children: impl IntoIterator<Item = (L, Self)>) -> Self {
        match Self::branch(children) {
            Self::Branch(none) if none.is_empty() => Self::Branch(none),
            some => Self::Excerpt(some.into()),
        }
    }

    pub(crate) fn hashed(self) -> Hashed {
        let unknown = || Hashed::new(Part::Unknown);
        match self {
            Self::Leaf(bytes) => Hashed::new(Part::Leaf(bytes)),
            Self::Excerpt(shown) => unknown().beside(shown.hashed().beside(unknown())),
            Self::Branch(children) => {
                let child = |(name, it): (_, Self)| Part::Label(name, it.hashed().into());
                balance(children.into_iter().map(child).map(Hashed::new).collect())
            }
        }
    }
}

/// A tree in the binary form that is signed. It is hashed once, for any number of witnesses.
pub(crate) struct Hashed {
    pub digest: Hash,
    part: Part,
}

enum Part {
    Empty,
    Unknown,
    Leaf(Vec<u8>),
    Label(Vec<u8>, Box<Hashed>),
    Fork(Box<[Hashed; 2]>),
}

impl Hashed {
    fn new(part: Part) -> Self {
        let digest = part.shown_with(|below| pruned(below.digest)).digest();
        Self { digest, part }
    }

    fn beside(self, right: Self) -> Self {
        Self::new(Part::Fork([self, right].into()))
    }

    /// Reveals everything under `paths`, and the labels that prove a missing path to be absent.
    pub fn witness(&self, paths: &[Path]) -> HashTree {
        self.reveal(paths.iter().map(Vec::as_slice).collect())
    }

    fn reveal(&self, paths: Vec<&[Vec<u8>]>) -> HashTree {
        match &self.part {
            _ if paths.is_empty() => pruned(self.digest),
            _ if paths.iter().any(|path| path.is_empty()) => self.whole(),
            Part::Label(name, below) => {
                let inward = paths.iter().filter(|path| path[0] == *name).map(|path| &path[1..]);
                label(name.clone(), below.reveal(inward.collect()))
            }
            Part::Fork(sides) => {
                // A label that would lie between the two sides is looked for in both.
                let [left, right] = &**sides;
                let (before, after) = (left.outer_label(1), right.outer_label(0));
                let leftward = paths.iter().filter(|path| after.is_none_or(|it| path[0] < *it));
                let rightward = paths.iter().filter(|path| before.is_none_or(|it| path[0] > *it));
                fork(
                    left.reveal(leftward.copied().collect()),
                    right.reveal(rightward.copied().collect()),
                )
            }
            _ => self.whole(),
        }
    }

    fn whole(&self) -> HashTree {
        self.part.shown_with(Self::whole)
    }

    /// The first label, or with a `side` of 1, the last.
    fn outer_label(&self, side: usize) -> Option<&Vec<u8>> {
        match &self.part {
            Part::Label(name, _) => Some(name),
            Part::Fork(sides) => {
                sides[side].outer_label(side).or_else(|| sides[1 - side].outer_label(side))
            }
            _ => None,
        }
    }
}

impl Part {
    fn shown_with(&self, show: impl Fn(&Hashed) -> HashTree) -> HashTree {
        match self {
            Self::Empty => empty(),
            Self::Unknown => pruned([0; 32]),
            Self::Leaf(bytes) => leaf(bytes.clone()),
            Self::Label(name, below) => label(name.clone(), show(below)),
            Self::Fork(sides) => fork(show(&sides[0]), show(&sides[1])),
        }
    }
}

fn balance(mut nodes: Vec<Hashed>) -> Hashed {
    if nodes.len() < 2 {
        return nodes.pop().unwrap_or_else(|| Hashed::new(Part::Empty));
    }
    let right = nodes.split_off(nodes.len().div_ceil(2));
    balance(nodes).beside(balance(right))
}

#[cfg(test)]
mod tests {
    use ic_certification::LookupResult::{Absent, Found, Unknown};

    use super::*;

    #[test]
    fn a_witness_reveals_what_was_asked_and_no_more() {
        let canister = Tree::branch([("hash", Tree::leaf("h")), ("secret", Tree::leaf("s"))]);
        let tree = Tree::branch([("canister", Tree::excerpt([("a", canister)]))]).hashed();
        let path = |last: &str| ["canister", "a", last].map(Vec::from).to_vec();
        let witness = tree.witness(&[path("hash"), path("missing")]);

        assert_eq!(witness.lookup_path(path("hash")), Found(b"h"));
        assert_eq!(witness.lookup_path(path("missing")), Absent);
        assert_eq!(witness.lookup_path(path("secret")), Unknown);
        assert_eq!(witness.lookup_path(["canister", "b", "hash"]), Unknown);
        assert_eq!(witness.digest(), tree.witness(&[vec![]]).digest());
    }

    #[test]
    fn a_witness_names_other_labels_only_to_prove_an_absence() {
        let labels = || (1..40u8).step_by(2);
        let tree = Tree::branch(labels().map(|it| ([it], Tree::leaf([it])))).hashed();
        for asked in 0..=40u8 {
            let witness = tree.witness(&[vec![vec![asked]]]);
            let is_there = asked % 2 == 1;
            let expected = if is_there { Found(&[asked][..]) } else { Absent };
            assert_eq!(witness.lookup_path([[asked]]), expected);
            assert_eq!(witness.digest(), tree.digest);

            let cbor = serde_cbor::to_vec(&witness).unwrap();
            let is_named = |it: &u8| cbor.windows(4).any(|bytes| bytes == [0x83, 2, 0x41, *it]);
            let near = labels().filter(|it| it.abs_diff(asked) <= 1);
            assert!(labels().filter(is_named).eq(near), "{asked}");
        }
    }
}
