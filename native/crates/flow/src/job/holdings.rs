//! Where one job gets its data: from itself, the store, or a source.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::store::Found;
use crate::value::Stock;
use crate::{Backend, Data, Fault, Handle, Objects, Source, Store};

pub struct Holdings<'a> {
    store: &'a Store,
    pub backend: &'a dyn Backend,
    /// What the job was given, and the trees and small selections that it has made. None is ever lost.
    own: RwLock<Objects>,
    sources: Vec<Arc<dyn Source>>,
    /// For an object, the input of an invocation that makes it, or a selection that does.
    makers: Mutex<FxHashMap<Handle, Handle>>,
    damaged: Mutex<FxHashSet<Handle>>,
    pub fetched: AtomicU64,
    pub fetched_bytes: AtomicU64,
    pub is_cancelled: AtomicBool,
}

/// How long the caller can wait. To one that cannot, what is not near is missing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Near,
    Far,
}

/// An object and all that it leads to.
#[derive(Default)]
pub struct Gathered {
    pub objects: Objects,
    /// Blobs that were not fetched, because the back end has them.
    pub held: FxHashSet<Handle>,
    pub bytes: u64,
}

impl<'a> Holdings<'a> {
    pub fn new(store: &'a Store, backend: &'a dyn Backend, stock: Stock) -> Self {
        let (makers, damaged, fetched, fetched_bytes, is_cancelled) = Default::default();
        let (own, sources) = (RwLock::new(stock.objects), stock.sources);
        Self { store, backend, own, sources, makers, damaged, fetched, fetched_bytes, is_cancelled }
    }

    pub fn into_stock(self) -> Stock {
        Stock { objects: self.own.into_inner(), sources: self.sources }
    }

    pub fn keep(&self, data: Data) -> Handle {
        let object = data.handle();
        if object.literal().is_none() {
            self.own.write().insert(object, data);
        }
        object
    }

    /// A large one goes to the store, or a scan by ranges would hold all that it has read.
    pub fn keep_selected(&self, data: Data, selection: Handle) -> Handle {
        let object = data.handle();
        if Store::is_quick_to_read(object) {
            return self.keep(data);
        }
        self.store.put(Objects::from_iter([(object, data)]));
        self.credit(selection, &[object]);
        object
    }

    pub fn keep_all(&self, objects: Objects) {
        self.own.write().extend(objects);
    }

    pub fn credit(&self, maker: Handle, made: &[Handle]) {
        for &object in made {
            self.makers.lock().entry(object).or_insert(maker);
        }
    }

    pub fn maker(&self, object: Handle) -> Option<Handle> {
        self.makers.lock().get(&object).copied()
    }

    pub fn was_damaged(&self, object: Handle) -> bool {
        self.damaged.lock().contains(&object)
    }

    pub fn load(&self, object: Handle, reach: Reach) -> Result<Data, Fault> {
        let own = Data::of_literal(object).or_else(|| self.own.read().get(&object).cloned());
        if let Some(data) = own.or_else(|| self.store.in_reach(object)) {
            return Ok(data);
        }
        let data = self.fetch(object, reach)?.ok_or_else(|| Fault::missing(object))?;
        self.fetched.fetch_add(1, Relaxed);
        self.fetched_bytes.fetch_add(object.stored_bytes(), Relaxed);
        self.store.keep_in_reach(object, &data);
        Ok(data)
    }

    fn fetch(&self, object: Handle, reach: Reach) -> Result<Option<Data>, Fault> {
        if self.is_cancelled.load(Relaxed) {
            return Err(Fault::Interrupted);
        }
        if reach == Reach::Far || Store::is_quick_to_read(object) {
            match self.store.read(object) {
                Found::Sound(data) => return Ok(Some(data)),
                Found::Damaged => _ = self.damaged.lock().insert(object),
                Found::Nothing => {}
            }
        }
        let sources = self.sources.iter().map(|it| &**it).chain([self.backend as &dyn Source]);
        for source in sources.filter(|_| reach == Reach::Far) {
            match source.fetch(object)?.map(|bytes| Data::checked(object, bytes)) {
                Some(Some(data)) => return Ok(Some(data)),
                Some(None) => _ = self.damaged.lock().insert(object),
                None => {}
            }
        }
        Ok(None)
    }

    /// It goes through objects alone. For an invocation, that is the minimum repository.
    pub fn gather(
        &self,
        root: Handle,
        reach: Reach,
        is_held: impl Fn(Handle) -> bool,
    ) -> Result<Gathered, Fault> {
        let is_needed = |it: &Handle| it.is_object() && it.literal().is_none();
        let (mut gathered, mut ahead) = (Gathered::default(), Vec::with_capacity(4));
        let mut missing = BTreeSet::new();
        ahead.extend(Some(root).filter(is_needed));
        while let Some(object) = ahead.pop() {
            if gathered.objects.contains_key(&object) || gathered.held.contains(&object) {
                continue;
            }
            gathered.bytes += object.stored_bytes();
            if !object.is_tree() && is_held(object) {
                gathered.held.insert(object);
            } else {
                match self.load(object, reach) {
                    Ok(data) => {
                        ahead.extend(data.entries().iter().copied().filter(is_needed));
                        gathered.objects.insert(object, data);
                    }
                    // All that are missing are told at once, to be made again side by side.
                    Err(Fault::Missing(_)) if reach == Reach::Far => _ = missing.insert(object),
                    Err(fault) => return Err(fault),
                }
            }
        }
        if missing.is_empty() { Ok(gathered) } else { Err(Fault::Missing(Vec::from_iter(missing))) }
    }
}
