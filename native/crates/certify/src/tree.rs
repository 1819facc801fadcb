//! The state tree, and witnesses that reveal parts of it.

use std::collections::BTreeMap;

use ic_certification::{HashTree, empty, fork, label, leaf, pruned};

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

    /// One child of a large branch, or the proof that the branch has no such child.
    pub fn excerpt(name: &[u8], child: Option<Self>) -> Self {
        match child {
            Some(child) => Self::Excerpt(Box::new(Self::branch([(name, child)]))),
            None => Self::Branch(BTreeMap::new()),
        }
    }

    /// Reveals everything under `paths`, and the labels that prove a missing path to be absent.
    pub(crate) fn witness(&self, paths: &[Path]) -> HashTree {
        self.reveal(&paths.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    fn reveal(&self, paths: &[&[Vec<u8>]]) -> HashTree {
        const EVERYTHING: &[Vec<u8>] = &[];
        match self {
            _ if paths.is_empty() => pruned(self.reveal(&[EVERYTHING]).digest()),
            Self::Leaf(bytes) => leaf(bytes.clone()),
            Self::Excerpt(shown) => {
                fork(pruned([0; 32]), fork(shown.reveal(paths), pruned([0; 32])))
            }
            Self::Branch(children) => {
                let child = |(name, child): (&Vec<u8>, &Self)| {
                    let below = paths.iter().filter_map(|path| match path.split_first() {
                        Some((first, rest)) => (first == name).then_some(rest),
                        None => Some(EVERYTHING),
                    });
                    label(name.clone(), child.reveal(&below.collect::<Vec<_>>()))
                };
                balance(children.iter().map(child).collect())
            }
        }
    }
}

fn balance(mut nodes: Vec<HashTree>) -> HashTree {
    if nodes.len() < 2 {
        return nodes.pop().unwrap_or_else(empty);
    }
    let right = nodes.split_off(nodes.len().div_ceil(2));
    fork(balance(nodes), balance(right))
}

#[cfg(test)]
mod tests {
    use ic_certification::LookupResult::{Absent, Found, Unknown};

    use super::*;

    #[test]
    fn a_witness_reveals_what_was_asked_and_no_more() {
        let canister = Tree::branch([("hash", Tree::leaf("h")), ("secret", Tree::leaf("s"))]);
        let tree = Tree::branch([("canister", Tree::excerpt(b"a", Some(canister)))]);
        let path = |last: &str| ["canister", "a", last].map(Vec::from).to_vec();
        let witness = tree.witness(&[path("hash"), path("missing")]);

        assert_eq!(witness.lookup_path(path("hash")), Found(b"h"));
        assert_eq!(witness.lookup_path(path("missing")), Absent);
        assert_eq!(witness.lookup_path(path("secret")), Unknown);
        assert_eq!(witness.lookup_path(["canister", "b", "hash"]), Unknown);
        assert_eq!(witness.digest(), tree.witness(&[vec![]]).digest());
    }
}
