//! A sparse memory that is copied in constant time.
//!
//! Pages hang off a radix tree whose nodes are shared between copies. A write copies the path to
//! its page, so two versions can be compared by looking only at where their pointers differ.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub const PAGE_SIZE: usize = 4096;
pub type Page = [u8; PAGE_SIZE];

static ZERO_PAGE: Page = [0; PAGE_SIZE];

const FANOUT_BITS: u32 = 4;
const FANOUT: usize = 1 << FANOUT_BITS;
/// Enough levels for 1 TiB.
const MAX_HEIGHT: u32 = 7;

/// A memory in which every page that was never written is zero.
#[derive(Clone, Default)]
pub struct PageMap {
    root: Option<Arc<Node>>,
    /// Levels of branches above the pages.
    height: u32,
}

struct Node {
    content: Content,
    /// `None` inside stands for all zeros.
    digest: OnceLock<Option<blake3::Hash>>,
}

#[derive(Clone)]
enum Content {
    Page(Box<Page>),
    Branch([Option<Arc<Node>>; FANOUT]),
}

impl PageMap {
    pub fn page(&self, index: u64) -> &Page {
        if index >= capacity(self.height) {
            return &ZERO_PAGE;
        }
        let mut node = self.root.as_deref();
        for level in (0..self.height).rev() {
            node = node.and_then(|branch| branch.child(slot(index, level)));
        }
        node.map_or(&ZERO_PAGE, Node::page)
    }

    pub fn page_mut(&mut self, index: u64) -> &mut Page {
        assert!(index < capacity(MAX_HEIGHT), "page {index} is beyond any memory");
        while index >= capacity(self.height) {
            self.raise();
        }
        let mut link = &mut self.root;
        for level in (0..self.height).rev() {
            let Content::Branch(children) = unshare(link, empty_branch) else { unreachable!() };
            link = &mut children[slot(index, level)];
        }
        match unshare(link, || Content::Page(Box::new(ZERO_PAGE))) {
            Content::Page(page) => page,
            Content::Branch(_) => unreachable!(),
        }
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

    /// Visits each page of `self` that `other` does not share. The work follows their number.
    pub fn for_each_change_from(&self, other: &Self, mut visit: impl FnMut(u64, &Page)) {
        let height = self.height.max(other.height);
        if self.height == other.height {
            diff(self.root.as_deref(), other.root.as_deref(), height, 0, &mut visit);
        } else {
            self.raised_to(height).for_each_change_from(&other.raised_to(height), visit);
        }
    }

    /// A hash of the content alone. Only what changed since the last one is hashed again.
    pub fn digest(&self) -> [u8; 32] {
        let root = self.raised_to(MAX_HEIGHT).root;
        root.and_then(|node| node.digest()).map_or([0; 32], Into::into)
    }

    fn raise(&mut self) {
        if let Some(old) = self.root.take() {
            let Content::Branch(children) = unshare(&mut self.root, empty_branch) else {
                unreachable!()
            };
            children[0] = Some(old);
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

/// In a state hash, a memory stands as its digest.
impl serde::Serialize for PageMap {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest().serialize(serializer)
    }
}

impl fmt::Debug for PageMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PageMap({})", blake3::Hash::from(self.digest()))
    }
}

impl Node {
    fn new(content: Content) -> Self {
        Self { content, digest: OnceLock::new() }
    }

    fn child(&self, slot: usize) -> Option<&Self> {
        match &self.content {
            Content::Branch(children) => children[slot].as_deref(),
            Content::Page(_) => unreachable!("pages lie at level 0 only"),
        }
    }

    fn page(&self) -> &Page {
        match &self.content {
            Content::Page(page) => page,
            Content::Branch(_) => unreachable!("level 0 holds pages only"),
        }
    }

    fn digest(&self) -> Option<blake3::Hash> {
        *self.digest.get_or_init(|| match &self.content {
            Content::Page(page) => (**page != ZERO_PAGE).then(|| blake3::hash(&page[..])),
            Content::Branch(children) => {
                let mut hasher = blake3::Hasher::new();
                for (slot, child) in (0u8..).zip(children) {
                    if let Some(digest) = child.as_ref().and_then(|child| child.digest()) {
                        hasher.update(&[slot]).update(digest.as_bytes());
                    }
                }
                (hasher.count() > 0).then(|| hasher.finalize())
            }
        })
    }
}

impl Clone for Node {
    fn clone(&self) -> Self {
        Self::new(self.content.clone())
    }
}

fn empty_branch() -> Content {
    Content::Branch(Default::default())
}

/// The content behind `link`, made or copied so that nothing else sees a change to it.
fn unshare(link: &mut Option<Arc<Node>>, empty: impl FnOnce() -> Content) -> &mut Content {
    let node = Arc::make_mut(link.get_or_insert_with(|| Arc::new(Node::new(empty()))));
    node.digest.take();
    &mut node.content
}

fn diff(
    new: Option<&Node>,
    old: Option<&Node>,
    level: u32,
    prefix: u64,
    visit: &mut impl FnMut(u64, &Page),
) {
    if new.map(std::ptr::from_ref) == old.map(std::ptr::from_ref) {
        return;
    }
    if level == 0 {
        return visit(prefix, new.map_or(&ZERO_PAGE, Node::page));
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
