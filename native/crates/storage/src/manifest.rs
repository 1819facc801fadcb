//! The list of a checkpoint's files, with the hash of each MiB of each.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::disk::{Disk, Output};
use crate::format::Format;
use crate::{Error, Result};

pub const CHUNK: u64 = 1 << 20;
const FORMAT: Format = Format { kind: "checkpoint", version: 1 };

pub const MANIFEST: &str = "manifest";
pub const STATE: &str = "state";
pub const MEMORIES: &str = "memories";
pub const OVERLAY: &str = ".overlay";
pub const MODULE: &str = ".wasm";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "serde_bytes")] pub [u8; 32]);

/// What can be said of a checkpoint without opening its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub height: u64,
    pub time_ns: u64,
    pub state_hash: Hash,
    /// The version of the engine that worked out that hash.
    pub engine: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub about: About,
    /// The overlays are among them oldest first.
    pub files: Vec<Entry>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub bytes: u64,
    pub chunks: Vec<Hash>,
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Manifest {
    /// The file's bytes, which end in the root hash.
    pub fn seal(&self) -> (Vec<u8>, Hash) {
        let bytes = FORMAT.seal(self);
        let root = Hash(*bytes.last_chunk().expect("it ends in its hash"));
        (bytes, root)
    }

    /// It may come from anyone, so its names must be of the few kinds that a checkpoint has.
    pub fn unseal(bytes: &[u8], path: &Path) -> Result<(Self, Hash)> {
        let (manifest, root): (Self, _) = FORMAT.unseal(bytes, path)?;
        let mut names = BTreeSet::new();
        for Entry { name, bytes, chunks } in &manifest.files {
            let is_known = [STATE, MEMORIES].contains(&&**name)
                || [OVERLAY, MODULE].iter().any(|suffix| hash_in_name(name, suffix).is_some());
            if !is_known || !names.insert(name) || chunks.len() as u64 != bytes.div_ceil(CHUNK) {
                return Err(Error::damaged(path, format!("it lists a file {name:.100?} amiss")));
            }
        }
        Ok((manifest, root))
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.files.iter().find(|entry| entry.name == name)
    }

    pub fn overlays(&self) -> impl Iterator<Item = &Entry> {
        self.files.iter().filter(|entry| entry.name.ends_with(OVERLAY))
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|entry| entry.bytes).sum()
    }
}

pub fn hash_in_name(name: &str, suffix: &str) -> Option<Hash> {
    hex::FromHex::from_hex(name.strip_suffix(suffix)?).ok().map(Hash)
}

impl Entry {
    pub fn chunk_bytes(&self, chunk: usize) -> usize {
        (self.bytes - chunk as u64 * CHUNK).min(CHUNK) as usize
    }

    /// Opens this file in `folder`, if it has the right length.
    pub fn open(&self, folder: &Path) -> Result<File> {
        let path = folder.join(&self.name);
        let file = File::open(&path).map_err(Error::reading(&path))?;
        match file.metadata().map_err(Error::io(&path))?.len() {
            found if found == self.bytes => Ok(file),
            found => {
                let problem = format!("it has {found} bytes, and should have {}", self.bytes);
                Err(Error::damaged(&path, problem))
            }
        }
    }

    pub fn read_chunk(&self, file: &File, chunk: usize, path: &Path) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.chunk_bytes(chunk)];
        file.read_exact_at(&mut bytes, chunk as u64 * CHUNK).map_err(Error::reading(path))?;
        self.check_chunk(chunk, &bytes, path).map(|()| bytes)
    }

    pub fn check_chunk(&self, chunk: usize, bytes: &[u8], path: &Path) -> Result<()> {
        if bytes.len() == self.chunk_bytes(chunk) && Hash::of(bytes) == self.chunks[chunk] {
            return Ok(());
        }
        Err(Error::damaged(path, format!("chunk {chunk} of {} fails its checksum", self.name)))
    }

    /// Each chunk of this file in `folder`, checked.
    pub fn chunks_in(&self, folder: &Path) -> Result<impl Iterator<Item = Result<Vec<u8>>>> {
        let (file, path) = (self.open(folder)?, folder.join(&self.name));
        Ok((0..self.chunks.len()).map(move |chunk| self.read_chunk(&file, chunk, &path)))
    }
}

/// Writes a file and works out its entry on the way.
pub struct EntryWriter {
    output: Output,
    pending: Vec<u8>,
    pub bytes: u64,
    chunks: Vec<Hash>,
}

impl EntryWriter {
    pub fn create(disk: &Disk, path: &Path) -> Result<Self> {
        Ok(Self { output: disk.create(path)?, pending: Vec::new(), bytes: 0, chunks: Vec::new() })
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        while let Some((filling, rest)) =
            bytes.split_at_checked(CHUNK as usize - self.pending.len())
        {
            self.pending.extend(filling);
            self.end_chunk()?;
            bytes = rest;
        }
        self.pending.extend(bytes);
        Ok(())
    }

    fn end_chunk(&mut self) -> Result<()> {
        self.chunks.push(Hash::of(&self.pending));
        self.output.write(&self.pending)?;
        self.pending.clear();
        Ok(())
    }

    /// Syncs the file. `name` is given the hashes of its chunks.
    pub fn finish(mut self, name: impl FnOnce(&[Hash]) -> String) -> Result<Entry> {
        if !self.pending.is_empty() {
            self.end_chunk()?;
        }
        self.output.sync()?;
        Ok(Entry { name: name(&self.chunks), bytes: self.bytes, chunks: self.chunks })
    }
}
