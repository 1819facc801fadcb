//! Ways to remember a memory that do not keep it alive.

use std::sync::{Arc, Weak};

use crate::delta::Leaf;
use crate::{Base, PAGE_SIZE, PageMap, stored_page};

/// Recognises a memory and its unchanged copies, in constant time.
pub struct Version {
    base: Option<Weak<Base>>,
    root: Option<Weak<dyn Send + Sync>>,
    /// A weak pointer keeps the room that the root took, which can be a whole page.
    pub kept_bytes: usize,
}

/// The pages that were written to a copy of a memory.
pub struct Patch(Vec<(u64, Arc<Leaf>)>);

impl Version {
    pub fn of(memory: &PageMap) -> Self {
        Self {
            base: memory.base.as_ref().map(Arc::downgrade),
            root: memory.delta.watch_root(),
            kept_bytes: memory.delta.root_bytes(),
        }
    }

    /// It may deny a memory that came by the same content in another way.
    pub fn is(&self, memory: &PageMap) -> bool {
        self.base.as_ref().map(Weak::as_ptr) == memory.base.as_ref().map(Arc::as_ptr)
            && self.root.as_ref().map(|root| root.as_ptr().cast()) == memory.delta.root_address()
    }
}

impl Patch {
    /// The two must lie on the same layers.
    pub fn between(old: &PageMap, new: &PageMap) -> Self {
        let mut leaves = Vec::new();
        new.delta.for_each_change_from(&old.delta, &mut |index, leaf| {
            let beneath = || Leaf::new(stored_page(&new.base, index));
            leaves.push((index, leaf.map_or_else(beneath, Arc::clone)));
        });
        Self(leaves)
    }

    pub fn apply(&self, memory: &mut PageMap) {
        self.0.iter().for_each(|(index, leaf)| memory.delta.insert(*index, leaf.clone()));
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * PAGE_SIZE
    }
}
