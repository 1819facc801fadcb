//! Memories and modules are stored apart from the state, which names them by their hashes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_pages::{Digest, PageMap};
use serde::de::{Deserialize, Deserializer, Error};

use crate::Module;

#[derive(Default)]
pub struct Parts {
    memories: BTreeMap<Digest, PageMap>,
    modules: BTreeMap<[u8; 32], Arc<Module>>,
}

thread_local! {
    /// serde's derived code passes no context down, so the parts wait here.
    static ON_OFFER: RefCell<Parts> = RefCell::default();
}

impl Parts {
    pub fn new(memories: Vec<PageMap>, modules: Vec<Arc<Module>>) -> Self {
        Self {
            memories: memories.into_iter().map(|memory| (memory.digest(), memory)).collect(),
            modules: modules.into_iter().map(|module| (module.hash, module)).collect(),
        }
    }

    /// Runs `deserialize`, in which a name stands for one of these.
    pub fn lend<T>(self, deserialize: impl FnOnce() -> T) -> T {
        ON_OFFER.set(self);
        let value = deserialize();
        ON_OFFER.take();
        value
    }

    pub fn module<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<Module>, D::Error> {
        let hash = <[u8; 32]>::deserialize(from)?;
        let found = ON_OFFER.with_borrow(|parts| parts.modules.get(&hash).cloned());
        found.ok_or_else(|| Error::custom("it names a module that is not stored"))
    }

    pub(crate) fn memory<'de, D: Deserializer<'de>>(from: D) -> Result<PageMap, D::Error> {
        let digest = Digest::deserialize(from)?;
        let found = ON_OFFER.with_borrow(|parts| parts.memories.get(&digest).cloned());
        found.ok_or_else(|| Error::custom("it names a memory that is not stored"))
    }
}
