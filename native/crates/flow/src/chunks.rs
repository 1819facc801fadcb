//! Large data as a tree of Refs to its chunks, which stay where they are until a job selects them.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use cannery_engine::Memory;
use cannery_pages::{CHUNK_PAGES, PAGE_SIZE};
use cannery_storage::catch_damage;
use cannery_subnet::Canister;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::value::Stock;
use crate::{Data, Fault, Handle, Objects, Runtime, Source, Value};

const CHUNK_BYTES: u64 = CHUNK_PAGES * PAGE_SIZE as u64;

static ZEROS: LazyLock<Handle> = LazyLock::new(|| Handle::of_blob(&vec![0; CHUNK_BYTES as usize]));

type Read = Box<dyn Fn(u64, &mut [u8]) -> Result<(), String> + Send + Sync>;

struct Chunks {
    bytes: u64,
    /// Fills a buffer from an offset.
    read: Read,
    numbers: FxHashMap<Handle, u64>,
}

/// The file is read once now, and again as its chunks are needed. It must not change meanwhile.
pub fn file_chunks(path: &Path) -> io::Result<Value> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("It is not a regular file"));
    }
    let name = path.display().to_string();
    let read = move |offset, buffer: &mut [u8]| {
        file.read_exact_at(buffer, offset).map_err(|error| format!("Reading {name}: {error}."))
    };
    let chunks = Chunks::new(metadata.len(), Box::new(read));
    let handles = chunks.hash((0..chunks.count()).collect()).map_err(io::Error::other)?;
    Ok(chunks.into_tree(handles))
}

/// `[id, module, heap, stable memory, certified data]`. The module is a Ref.
pub fn canister_tree(canister: &Canister, runtime: &Runtime) -> Result<Value, String> {
    let state = canister.wasm_state().cloned().unwrap_or_default();
    let module = canister.module().map(|it| it.bytes.clone()).unwrap_or_default();
    let entries = vec![
        Value::blob(canister.id.to_text().into_bytes()),
        Value::blob(Bytes::from_owner(module)).map(Handle::reference),
        memory_chunks(state.heap, runtime)?,
        memory_chunks(state.stable, runtime)?,
        Value::blob(canister.certified_data.to_vec()),
    ];
    runtime.store.save();
    Ok(Value::tree(entries))
}

/// Only chunks that the store has not met in the same place are read and hashed.
fn memory_chunks(Memory { pages, bytes }: Memory, runtime: &Runtime) -> Result<Value, String> {
    let copy = pages.clone();
    let read = move |offset, buffer: &mut [u8]| {
        catch_damage(|| copy.read(offset, buffer)).map_err(|damage| damage.to_string())
    };
    let chunks = Chunks::new(bytes, Box::new(read));
    let key = |number| {
        let size = chunks.size(number).to_le_bytes();
        pages.fingerprint(number).map(|it| Handle::of_blob(&[it.as_bytes(), &size[..]].concat()))
    };
    let keys: Vec<_> = (0..chunks.count()).map(key).collect();
    let known = |(number, key): (u64, &Option<Handle>)| match key {
        Some(key) => runtime.recall(*key),
        None => (chunks.size(number) == CHUNK_BYTES).then(|| *ZEROS),
    };
    let mut handles: Vec<_> = (0..).zip(&keys).map(known).collect();
    let unknown: Vec<_> =
        (0..chunks.count()).filter(|&it| handles[it as usize].is_none()).collect();
    for (number, handle) in unknown.iter().zip(chunks.hash(unknown.clone())?) {
        keys[*number as usize].inspect(|key| runtime.remember(*key, handle));
        handles[*number as usize] = Some(handle);
    }
    Ok(chunks.into_tree(handles.into_iter().flatten().collect()))
}

impl Chunks {
    fn new(bytes: u64, read: Read) -> Self {
        Self { bytes, read, numbers: FxHashMap::default() }
    }

    fn count(&self) -> u64 {
        self.bytes.div_ceil(CHUNK_BYTES)
    }

    fn size(&self, number: u64) -> u64 {
        CHUNK_BYTES.min(self.bytes - number * CHUNK_BYTES)
    }

    fn content(&self, number: u64) -> Result<Vec<u8>, String> {
        let mut content = vec![0; self.size(number) as usize];
        (self.read)(number * CHUNK_BYTES, &mut content).map(|()| content)
    }

    fn hash(&self, numbers: Vec<u64>) -> Result<Vec<Handle>, String> {
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        // The threads of rayon's global pool would be missing in a forked process.
        let threads = rayon::ThreadPoolBuilder::new().build().map_err(|it| it.to_string())?;
        let hash = |number| self.content(number).map(|content| Handle::of_blob(&content));
        threads.install(|| numbers.into_par_iter().map(hash).collect())
    }

    fn into_tree(mut self, handles: Vec<Handle>) -> Value {
        self.numbers = handles.iter().copied().zip(0..).collect();
        let tree = Data::Tree(handles.into_iter().map(Handle::reference).collect());
        let handle = tree.handle();
        let objects = Objects::from_iter([(handle, tree)]);
        Value::with_stock(handle, Stock { objects, sources: vec![Arc::new(self)] })
    }
}

impl Source for Chunks {
    fn fetch(&self, object: Handle) -> Result<Option<Bytes>, Fault> {
        let content = self.numbers.get(&object).map(|&number| self.content(number));
        Ok(content.transpose()?.map(Bytes::from))
    }
}
