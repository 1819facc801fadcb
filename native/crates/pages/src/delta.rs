//! The pages of a memory that were written since it was last stored.
//!
//! They hang off a radix tree whose nodes are shared between copies. A write copies the path to
//! its page, so two versions can be compared by looking only at where their pointers differ.

use std::sync::{Arc, OnceLock, Weak};

use crate::{Digest, Page};

const FANOUT_BITS: u32 = 4;
const FANOUT: usize = 1 << FANOUT_BITS;
/// Enough levels for 1 TiB.
const MAX_HEIGHT: u32 = 7;
const CHUNK_HEIGHT: u32 = 2;
/// A chunk is what hangs off one branch, so what changed in it is known without a look at its pages.
pub const CHUNK_PAGES: u64 = 1 << (FANOUT_BITS * CHUNK_HEIGHT);

#[derive(Clone, Default)]
pub struct Delta {
    root: Option<Node>,
    /// Levels of branches above the leaves.
    height: u32,
}

#[derive(Clone)]
enum Node {
    Leaf(Arc<Leaf>),
    Branch(Arc<Branch>),
}

#[derive(Clone)]
pub struct Leaf {
    pub page: Page,
    digest: OnceLock<Digest>,
}

#[derive(Clone, Default)]
struct Branch {
    children: [Option<Node>; FANOUT],
    /// What the pages below add to the digest of the base, so a branch belongs to one base.
    change: OnceLock<Digest>,
}

impl Leaf {
    pub fn new(page: &Page) -> Arc<Self> {
        // `Arc::new` would copy the page twice, by way of the stack.
        let mut leaf = Arc::<Self>::new_uninit();
        let place = Arc::get_mut(&mut leaf).expect("it is new").as_mut_ptr();
        // SAFETY: both fields are written in place before it is taken to be whole.
        unsafe {
            (&raw mut (*place).page).copy_from_nonoverlapping(page, 1);
            (&raw mut (*place).digest).write(OnceLock::new());
            leaf.assume_init()
        }
    }

    /// A leaf never moves to another index.
    pub fn digest(&self, index: u64) -> Digest {
        *self.digest.get_or_init(|| Digest::of(index, &self.page))
    }
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    /// While this is held, any write moves the root to another address.
    pub fn watch_root(&self) -> Option<Weak<dyn Send + Sync>> {
        self.root.as_ref().map(|root| -> Weak<dyn Send + Sync> {
            match root {
                Node::Leaf(leaf) => Arc::<Leaf>::downgrade(leaf),
                Node::Branch(branch) => Arc::<Branch>::downgrade(branch),
            }
        })
    }

    pub fn root_bytes(&self) -> usize {
        self.root.as_ref().map_or(0, |root| match root {
            Node::Leaf(_) => size_of::<Leaf>(),
            Node::Branch(_) => size_of::<Branch>(),
        })
    }

    pub fn root_address(&self) -> Option<*const ()> {
        self.root.as_ref().map(Node::address)
    }

    pub fn get(&self, index: u64) -> Option<&Page> {
        let mut node = self.root.as_ref().filter(|_| index < capacity(self.height))?;
        for level in (0..self.height).rev() {
            node = node.child(slot(index, level))?;
        }
        Some(&node.leaf().page)
    }

    /// A page that no other version sees. One that is new here begins as `beneath`.
    pub fn get_mut<'a>(&mut self, index: u64, beneath: impl FnOnce() -> &'a Page) -> &mut Page {
        let link = self.link(index);
        let Node::Leaf(leaf) = link.get_or_insert_with(|| Node::Leaf(Leaf::new(beneath()))) else {
            unreachable!("level 0 holds leaves only")
        };
        let leaf = Arc::make_mut(leaf);
        leaf.digest.take();
        &mut leaf.page
    }

    pub fn insert(&mut self, index: u64, leaf: Arc<Leaf>) {
        *self.link(index) = Some(Node::Leaf(leaf));
    }

    /// Visits, in order, each index at which `other` does not share the leaf that is here.
    pub fn for_each_change_from(
        &self,
        other: &Self,
        visit: &mut impl FnMut(u64, Option<&Arc<Leaf>>),
    ) {
        let height = self.height.max(other.height);
        if self.height == other.height {
            diff(self.root.as_ref(), other.root.as_ref(), height, 0, visit);
        } else {
            self.raised_to(height).for_each_change_from(&other.raised_to(height), visit);
        }
    }

    /// In order.
    pub fn leaves(&self) -> Vec<(u64, &Leaf)> {
        let mut leaves = Vec::new();
        self.root.iter().for_each(|root| root.collect_leaves(0, &mut leaves));
        leaves
    }

    /// What these pages add to a digest in which they replace those that `beneath` hashes.
    pub fn change(&self, beneath: &impl Fn(u64) -> Digest) -> Digest {
        self.root.as_ref().map_or(Digest::ZERO, |root| root.change(0, beneath))
    }

    /// The same for the pages of one chunk, if it has any here.
    pub fn change_in(&self, chunk: u64, beneath: &impl Fn(u64) -> Digest) -> Option<Digest> {
        let first = chunk * CHUNK_PAGES;
        let mut node = self.root.as_ref().filter(|_| first < capacity(self.height))?;
        for level in (CHUNK_HEIGHT..self.height).rev() {
            node = node.child(slot(first, level))?;
        }
        Some(node.change(chunk, beneath))
    }

    /// Where the leaf for `index` hangs, on a path that nothing else shares.
    fn link(&mut self, index: u64) -> &mut Option<Node> {
        assert!(index < capacity(MAX_HEIGHT), "page {index} is beyond any memory");
        while index >= capacity(self.height) {
            self.raise();
        }
        let mut link = &mut self.root;
        for level in (0..self.height).rev() {
            link = &mut unshare(link)[slot(index, level)];
        }
        link
    }

    fn raise(&mut self) {
        if let Some(old) = self.root.take() {
            unshare(&mut self.root)[0] = Some(old);
        }
        self.height += 1;
    }

    fn raised_to(&self, height: u32) -> Self {
        let mut raised = self.clone();
        while raised.height < height {
            raised.raise();
        }
        raised
    }
}

impl Node {
    fn child(&self, slot: usize) -> Option<&Self> {
        match self {
            Self::Branch(branch) => branch.children[slot].as_ref(),
            Self::Leaf(_) => unreachable!("leaves lie at level 0 only"),
        }
    }

    fn leaf(&self) -> &Arc<Leaf> {
        match self {
            Self::Leaf(leaf) => leaf,
            Self::Branch(_) => unreachable!("level 0 holds leaves only"),
        }
    }

    fn address(&self) -> *const () {
        match self {
            Self::Leaf(leaf) => Arc::as_ptr(leaf).cast(),
            Self::Branch(branch) => Arc::as_ptr(branch).cast(),
        }
    }

    fn change(&self, prefix: u64, beneath: &impl Fn(u64) -> Digest) -> Digest {
        match self {
            Self::Leaf(leaf) => leaf.digest(prefix) - beneath(prefix),
            Self::Branch(branch) => *branch.change.get_or_init(|| {
                branch.children(prefix).map(|(prefix, child)| child.change(prefix, beneath)).sum()
            }),
        }
    }

    fn collect_leaves<'a>(&'a self, prefix: u64, leaves: &mut Vec<(u64, &'a Leaf)>) {
        match self {
            Self::Leaf(leaf) => leaves.push((prefix, leaf)),
            Self::Branch(branch) => {
                for (prefix, child) in branch.children(prefix) {
                    child.collect_leaves(prefix, leaves);
                }
            }
        }
    }
}

impl Branch {
    fn children(&self, prefix: u64) -> impl Iterator<Item = (u64, &Node)> {
        let numbered = (prefix << FANOUT_BITS..).zip(&self.children);
        numbered.filter_map(|(prefix, child)| Some((prefix, child.as_ref()?)))
    }
}

/// The children behind `link`, made or copied so that nothing else sees a change to them.
fn unshare(link: &mut Option<Node>) -> &mut [Option<Node>; FANOUT] {
    let Node::Branch(branch) = link.get_or_insert_with(|| Node::Branch(Arc::default())) else {
        unreachable!("leaves lie at level 0 only")
    };
    let branch = Arc::make_mut(branch);
    branch.change.take();
    &mut branch.children
}

fn diff(
    new: Option<&Node>,
    old: Option<&Node>,
    level: u32,
    prefix: u64,
    visit: &mut impl FnMut(u64, Option<&Arc<Leaf>>),
) {
    if new.map(Node::address) == old.map(Node::address) {
        return;
    }
    if level == 0 {
        return visit(prefix, new.map(Node::leaf));
    }
    for slot in 0..FANOUT {
        let [new, old] = [new, old].map(|node| node.and_then(|branch| branch.child(slot)));
        diff(new, old, level - 1, prefix << FANOUT_BITS | slot as u64, visit);
    }
}

fn capacity(height: u32) -> u64 {
    1 << (FANOUT_BITS * height)
}

fn slot(index: u64, level: u32) -> usize {
    (index >> (FANOUT_BITS * level)) as usize % FANOUT
}
