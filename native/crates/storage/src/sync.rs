//! State sync: makes a copy of a checkpoint, and fetches only the chunks that are not to hand.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::manifest::{Entry, MANIFEST, Manifest};
use crate::{Checkpoint, Disk, Error, Hash, Result};

/// Someone who has a checkpoint. Nothing that they give is trusted before it is checked.
pub trait Source {
    /// What an error calls them.
    fn origin(&self) -> &Path;

    fn manifest(&self) -> Result<Vec<u8>>;

    /// A file by its place in the manifest, and a chunk of it.
    fn chunk(&self, file: usize, chunk: usize) -> Result<Vec<u8>>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Transfer {
    pub fetched_bytes: u64,
    pub reused_bytes: u64,
}

impl Source for Checkpoint {
    fn origin(&self) -> &Path {
        &self.folder
    }

    fn manifest(&self) -> Result<Vec<u8>> {
        let path = self.folder.join(MANIFEST);
        fs::read(&path).map_err(Error::reading(&path))
    }

    fn chunk(&self, file: usize, chunk: usize) -> Result<Vec<u8>> {
        let entry = &self.manifest.files[file];
        entry.read_chunk(&entry.open(&self.folder)?, chunk, &self.folder.join(&entry.name))
    }
}

/// Fills the new `folder` with the checkpoint whose root hash is `root`. The manifest comes last,
/// so a sync that is cut short leaves no checkpoint.
pub fn sync(
    disk: &Disk,
    source: &dyn Source,
    root: Hash,
    to_hand: &[Checkpoint],
    folder: &Path,
) -> Result<(Checkpoint, Transfer)> {
    let sealed = source.manifest()?;
    let (manifest, found) = Manifest::unseal(&sealed, source.origin())?;
    if found != root {
        return Err(Error::damaged(source.origin(), "it holds another checkpoint than it should"));
    }
    let mut places = BTreeMap::new();
    for checkpoint in to_hand {
        for (file, entry) in checkpoint.manifest.files.iter().enumerate() {
            let place = |(chunk, hash)| (hash, (checkpoint, file, chunk));
            places.extend(entry.chunks.iter().enumerate().map(place));
        }
    }

    let mut transfer = Transfer { fetched_bytes: sealed.len() as u64, reused_bytes: 0 };
    disk.make_folder(folder)?;
    for (file, entry) in manifest.files.iter().enumerate() {
        let path = folder.join(&entry.name);
        if let Some(holder) = to_hand.iter().find(|it| holds_soundly(it, entry)) {
            disk.link(&holder.folder.join(&entry.name), &path)?;
            transfer.reused_bytes += entry.bytes;
            continue;
        }
        let mut output = disk.create(&path)?;
        for (chunk, hash) in entry.chunks.iter().enumerate() {
            let near = places.get(hash).and_then(|&(it, file, chunk)| it.chunk(file, chunk).ok());
            let (bytes, tally) = match near {
                Some(bytes) => (bytes, &mut transfer.reused_bytes),
                None => (source.chunk(file, chunk)?, &mut transfer.fetched_bytes),
            };
            entry.check_chunk(chunk, &bytes, source.origin())?;
            *tally += bytes.len() as u64;
            output.write(&bytes)?;
        }
        output.sync()?;
    }
    disk.write(&folder.join(MANIFEST), &sealed)?;
    disk.sync(folder)?;
    Ok((Checkpoint::open(folder)?, transfer))
}

fn holds_soundly(checkpoint: &Checkpoint, entry: &Entry) -> bool {
    checkpoint.manifest.entry(&entry.name) == Some(entry) && checkpoint.verify_file(entry).is_ok()
}
