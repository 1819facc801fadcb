//! A subnet's folder whose state is a list of memories, and whose log is whatever it is told.

use std::path::{Path, PathBuf};

use cannery_pages::PageMap;
use cannery_protocol::encoding::encode;
use cannery_storage::{
    Checkpoint, Contents, Disk, Recovered, Result, Store, decode, write_checkpoint,
};
use tempfile::TempDir;

pub struct Rig {
    pub store: Store,
    pub last: Checkpoint,
    pub memories: Vec<PageMap>,
    /// Those that followed the checkpoint when it was opened.
    pub records: Vec<Vec<u8>>,
    pub passed_over: Vec<String>,
}

pub fn new_folder() -> (TempDir, PathBuf) {
    let (root, disk) = (TempDir::new().unwrap(), Disk::default());
    let first =
        write_checkpoint(&disk, &root.path().join("genesis"), None, &contents(&[])).unwrap();
    let folder = root.path().join("subnet");
    Store::create(&disk, &folder, &first).unwrap();
    (root, folder)
}

pub fn contents(memories: &[PageMap]) -> Contents {
    Contents { state: encode(&memories), memories: memories.into(), ..Contents::default() }
}

pub fn memories_of(checkpoint: &Checkpoint) -> Result<Vec<PageMap>> {
    let Contents { state, memories, .. } = checkpoint.load()?;
    let digests: Vec<cannery_pages::Digest> = decode(&state, &checkpoint.folder)?;
    let find = |digest| memories.iter().find(|it| it.digest() == digest).unwrap().clone();
    Ok(digests.into_iter().map(find).collect())
}

impl Rig {
    pub fn open(folder: &Path) -> Result<Self> {
        let Recovered { store, state: (memories, records), checkpoint, passed_over } =
            Store::open(&Disk::default(), folder, |checkpoint, replay| {
                let records = std::iter::from_fn(|| replay.next_record().transpose());
                Ok((memories_of(checkpoint)?, records.collect::<Result<_>>()?))
            })?;
        let passed_over = passed_over.iter().map(ToString::to_string).collect();
        Ok(Self { store, last: checkpoint, memories, records, passed_over })
    }

    pub fn log(&mut self, record: &[u8]) {
        self.store.append(record).unwrap();
        self.store.sync().unwrap();
    }

    /// `meanwhile` changes the memories while the checkpoint is being written.
    pub fn checkpoint_while(&mut self, meanwhile: impl FnOnce(&mut [PageMap])) {
        let (writer, earlier) = (self.store.begin_checkpoint().unwrap(), self.memories.clone());
        meanwhile(&mut self.memories);
        let written = writer.write(&self.last, &contents(&earlier)).unwrap();
        writer.prune(&written).unwrap();
        for (memory, earlier) in self.memories.iter_mut().zip(&earlier) {
            memory.rebase(earlier, &written.memories[&earlier.digest()]);
        }
        self.last = written.checkpoint;
    }

    pub fn checkpoint(&mut self) {
        self.checkpoint_while(|_| ());
    }
}

/// Bytes in which no two pages are alike.
pub fn noise(seed: u8, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&[seed]).finalize_xof().fill(&mut bytes);
    bytes
}

pub fn bytes_of(memory: &PageMap, length: usize) -> Vec<u8> {
    let mut bytes = vec![0xff; length];
    memory.read(0, &mut bytes);
    bytes
}
