//! Objects by their handles, and what each invocation came to.
//!
//! It is only a cache. Anything in it may be evicted or damaged at any time, by any process, and
//! nothing that comes out of it is believed without its hash.

mod disk;
mod memo;

use std::io;
use std::path::Path;

use cannery_protocol::MIB;
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::disk::Disk;
pub use self::disk::Usage;
pub(crate) use self::memo::Memo;
use crate::{Data, Handle, Objects};

const RECENT_BYTES: u64 = 64 * MIB;

pub struct Store {
    disk: Option<Disk>,
    memory: Mutex<Memory>,
}

struct Memory {
    /// Waiting for the next save, which with no disk never comes.
    objects: Objects,
    memos: FxHashMap<Handle, Memo>,
    /// Copies of what is on disk or at a source.
    recent: LruCache<Handle, Data, FxBuildHasher>,
    recent_bytes: u64,
}

pub(crate) enum Found {
    Sound(Data),
    /// It has been removed.
    Damaged,
    Nothing,
}

impl Store {
    pub fn in_memory() -> Self {
        let (objects, memos, recent_bytes) = Default::default();
        let recent = LruCache::unbounded_with_hasher(FxBuildHasher);
        Self { disk: None, memory: Mutex::new(Memory { objects, memos, recent, recent_bytes }) }
    }

    pub fn open(folder: &Path) -> io::Result<Self> {
        Ok(Self { disk: Some(Disk::open(folder)?), ..Self::in_memory() })
    }

    pub fn usage(&self) -> io::Result<Usage> {
        self.disk.as_ref().map_or(Ok(Usage::default()), Disk::usage)
    }

    /// Evicts from the disk what was used longest ago, until at most `bytes` are left.
    pub fn collect(&self, bytes: u64) -> io::Result<()> {
        let mut memory = self.memory.lock();
        memory.recent.clear();
        memory.recent_bytes = 0;
        drop(memory);
        self.disk.as_ref().map_or(Ok(()), |disk| disk.collect(bytes))
    }

    pub(crate) fn in_reach(&self, object: Handle) -> Option<Data> {
        let mut memory = self.memory.lock();
        memory.objects.get(&object).cloned().or_else(|| memory.recent.get(&object).cloned())
    }

    /// Whether reading it from the disk takes less time than starting a thread.
    pub(crate) fn is_quick_to_read(object: Handle) -> bool {
        !disk::is_file(object)
    }

    pub(crate) fn read(&self, object: Handle) -> Found {
        self.disk.as_ref().map_or(Found::Nothing, |disk| disk.read(object))
    }

    pub(crate) fn keep_in_reach(&self, object: Handle, data: &Data) {
        self.memory.lock().keep_in_reach(object, data.clone());
    }

    pub(crate) fn put(&self, objects: Objects) {
        for (object, data) in objects {
            let disk = self.disk.as_ref().filter(|_| disk::is_file(object));
            match disk.is_some_and(|disk| disk.write_file(object, &data).is_ok()) {
                true => self.memory.lock().keep_in_reach(object, data),
                false => _ = self.memory.lock().objects.insert(object, data),
            }
        }
    }

    pub(crate) fn recall(&self, input: Handle) -> Option<Memo> {
        let unsaved = self.memory.lock().memos.get(&input).cloned();
        unsaved.or_else(|| self.disk.as_ref()?.recall(input))
    }

    pub(crate) fn remember(&self, input: Handle, memo: Memo) {
        self.memory.lock().memos.insert(input, memo);
    }

    /// What a full disk refuses stays in memory, so that the job goes on.
    pub(crate) fn save(&self) {
        let Some(disk) = &self.disk else { return };
        let mut memory = self.memory.lock();
        let is_saved = memory.objects.is_empty() && memory.memos.is_empty();
        if !is_saved && disk.write(&memory.objects, &memory.memos).is_ok() {
            memory.memos.clear();
            for (object, data) in std::mem::take(&mut memory.objects) {
                memory.keep_in_reach(object, data);
            }
        }
        drop(memory);
        let _tried_again_later = disk.stay_within_capacity();
    }
}

impl Memory {
    fn keep_in_reach(&mut self, object: Handle, data: Data) {
        if object.stored_bytes() <= RECENT_BYTES && self.recent.put(object, data).is_none() {
            self.recent_bytes += object.stored_bytes();
        }
        while self.recent_bytes > RECENT_BYTES {
            self.recent_bytes -= self.recent.pop_lru().expect("it has bytes").0.stored_bytes();
        }
    }
}
