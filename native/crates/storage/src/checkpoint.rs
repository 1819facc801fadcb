//! Reads a checkpoint: a folder that holds one subnet's whole state, and never changes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cannery_pages::{Base, Digest, PageMap};
use serde::{Deserialize, Serialize};

use crate::manifest::{Entry, MANIFEST, MEMORIES, MODULE, Manifest, STATE, hash_in_name};
use crate::overlay::Overlay;
use crate::{About, Disk, Error, Hash, Result, decode};

#[derive(Clone)]
pub struct Checkpoint {
    pub folder: PathBuf,
    /// The hash of the manifest, and so of everything.
    pub root: Hash,
    pub(crate) manifest: Arc<Manifest>,
    /// See [`Overlay`].
    pub(crate) alarm: Option<PathBuf>,
}

/// What goes into a checkpoint and comes out of it.
#[derive(Default)]
pub struct Contents {
    pub about: About,
    /// It names its memories by their digests, and its modules by their hashes.
    pub state: Vec<u8>,
    pub memories: Vec<PageMap>,
    pub modules: Vec<(Hash, Arc<[u8]>)>,
}

/// An entry of the file of memories.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stack {
    pub digest: Digest,
    pub pages: u64,
    /// Oldest first: an overlay by its place in the manifest, and a layer of it.
    pub layers: Vec<(usize, u32)>,
}

impl Checkpoint {
    /// Reads the manifest alone.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let bytes = fs::read(&path).map_err(Error::reading(&path))?;
        let (manifest, root) = Manifest::unseal(&bytes, &path)?;
        Ok(Self { folder: folder.into(), root, manifest: Arc::new(manifest), alarm: None })
    }

    pub fn about(&self) -> About {
        self.manifest.about
    }

    pub fn bytes(&self) -> u64 {
        self.manifest.bytes()
    }

    pub fn overlay_count(&self) -> usize {
        self.manifest.overlays().count()
    }

    /// Reads every byte.
    pub fn verify(&self) -> Result<()> {
        self.manifest.files.iter().try_for_each(|entry| self.verify_file(entry))
    }

    pub(crate) fn verify_file(&self, entry: &Entry) -> Result<()> {
        entry.chunks_in(&self.folder)?.try_for_each(|chunk| chunk.map(drop))
    }

    /// Pages are left where they are, and each chunk of them is checked when it is first read.
    pub fn load(&self) -> Result<Contents> {
        let open = |entry| Overlay::open(&self.folder, entry, self.alarm.as_deref());
        let overlays = self.manifest.overlays().map(open).collect::<Result<Vec<_>>>()?;
        let path = self.folder.join(MEMORIES);
        let stack_up = |Stack { digest, pages, layers }| {
            let find = |(overlay, layer): (usize, u32)| overlays.get(overlay)?.get(layer as usize);
            let layers = layers.into_iter().map(|it| find(it).cloned()).collect::<Option<_>>();
            let layers = layers.ok_or_else(|| Error::damaged(&path, "it names a missing layer"))?;
            let base = Base { layers, digest, pages };
            if pages > base.stored_pages() {
                return Err(Error::damaged(&path, "it counts more pages than its layers hold"));
            }
            Ok(PageMap::from(base))
        };
        let stacks: Vec<Stack> = decode(&self.read(MEMORIES)?, &path)?;
        let memories = stacks.into_iter().map(stack_up).collect::<Result<_>>()?;

        let mut modules = Vec::new();
        for Entry { name, .. } in &self.manifest.files {
            if let Some(hash) = hash_in_name(name, MODULE) {
                modules.push((hash, self.read(name)?.into()));
            }
        }
        Ok(Contents { about: self.about(), state: self.read(STATE)?, memories, modules })
    }

    pub fn state_path(&self) -> PathBuf {
        self.folder.join(STATE)
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let unlisted = || Error::damaged(&self.folder.join(MANIFEST), format!("it lacks {name}"));
        let chunks = self.manifest.entry(name).ok_or_else(unlisted)?.chunks_in(&self.folder)?;
        Ok(chunks.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The same checkpoint in a new folder, which takes no more room where files can be linked.
    pub fn link(&self, disk: &Disk, folder: &Path) -> Result<Self> {
        disk.make_folder(folder)?;
        let names = self.manifest.files.iter().map(|entry| entry.name.as_str());
        for name in names.chain([MANIFEST]) {
            disk.link(&self.folder.join(name), &folder.join(name))?;
        }
        disk.sync(folder)?;
        Ok(Self { folder: folder.into(), alarm: None, ..self.clone() })
    }
}
