//! A cut as one file.
//!
//! Nothing in it is compressed and no name in it is a path, so what it unpacks to is no larger
//! than itself and lies where it is put.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cut::Cover;
use crate::format::{Format, MAX_HEADER};
use crate::manifest::{CHUNK, Manifest};
use crate::{Checkpoint, Cut, Disk, Error, Result, Scratch, Source, Transfer, sync};

const FORMAT: Format = Format { kind: "checkpoint archive", version: 1 };
/// Enough for the manifest of a full subnet.
const MAX_PART: u64 = 128 << 20;

/// The file appears whole or not at all, and only if all that goes into it is sound.
pub fn export(disk: &Disk, cut: &Cut, path: &Path) -> Result<()> {
    let folder = std::path::absolute(path).map_err(Error::io(path))?.with_file_name("");
    let scratch = Scratch::new(&folder).map_err(|error| match error {
        Error::Io { source, .. } => Error::io(path)(source.kind().into()),
        other => other,
    })?;
    let mut output = disk.create(&scratch.path())?;
    output.path = path.into();
    let part = |bytes: Vec<u8>| [&(bytes.len() as u64).to_le_bytes(), &bytes[..]].concat();
    output.write(&[FORMAT.header(), part(cut.cover())].concat())?;
    for checkpoint in &cut.subnets {
        output.write(&part(Source::manifest(checkpoint)?))?;
        for entry in &checkpoint.manifest.files {
            entry.chunks_in(&checkpoint.folder)?.try_for_each(|chunk| output.write(&chunk?))?;
        }
    }
    output.sync()?;
    disk.rename(&scratch.path(), path)
}

pub struct Archive {
    cover: Cover,
    subnets: Vec<Packed>,
}

struct Input {
    file: File,
    path: PathBuf,
    length: u64,
}

struct Packed {
    input: Arc<Input>,
    sealed: Vec<u8>,
    manifest: Manifest,
    /// Where each file begins.
    offsets: Vec<u64>,
}

impl Archive {
    /// Reads the manifests alone.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        let length = file.metadata().map_err(Error::io(path))?.len();
        let input = Arc::new(Input { file, path: path.into(), length });
        let start = input.read(0, length.min(MAX_HEADER as u64))?;
        let mut offset = FORMAT.check_header(&start, path).map_err(|error| match error {
            Error::Damaged { .. } => {
                Error::Misuse(format!("{} is not an exported checkpoint.", path.display()))
            }
            other => other,
        })? as u64;

        let cover = Cover::unseal(&input.read_part(&mut offset)?, path)?;
        let mut subnets = Vec::new();
        for _ in &cover.roots {
            let sealed = input.read_part(&mut offset)?;
            let (manifest, _) = Manifest::unseal(&sealed, path)?;
            let mut offsets = Vec::new();
            for entry in &manifest.files {
                offsets.push(offset);
                offset = offset.saturating_add(entry.bytes);
            }
            subnets.push(Packed { input: input.clone(), sealed, manifest, offsets });
        }
        if offset != length {
            let problem = format!("it has {length} bytes, and should have {offset}");
            return Err(Error::damaged(path, problem));
        }
        Ok(Self { cover, subnets })
    }

    /// Checks every chunk on the way. What is `to_hand` already is shared, not copied.
    pub fn unpack(
        &self,
        disk: &Disk,
        to_hand: &[Checkpoint],
        folder: &Path,
    ) -> Result<(Cut, Transfer)> {
        let mut total = Transfer::default();
        let place = |index: usize, path: &Path| {
            let (source, root) = (&self.subnets[index], self.cover.roots[index]);
            let (checkpoint, transfer) = sync(disk, source, root, to_hand, path)?;
            total.fetched_bytes += transfer.fetched_bytes;
            total.reused_bytes += transfer.reused_bytes;
            Ok(checkpoint)
        };
        let cut = Cut::assemble(disk, folder, (self.subnets.len(), &self.cover.notes), place)?;
        Ok((cut, total))
    }
}

impl Input {
    fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        if length > self.length.saturating_sub(offset).min(MAX_PART) {
            return Err(Error::damaged(&self.path, "it is cut short"));
        }
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, offset).map_err(Error::reading(&self.path))?;
        Ok(bytes)
    }

    /// A length, and that many bytes.
    fn read_part(&self, offset: &mut u64) -> Result<Vec<u8>> {
        let length = u64::from_le_bytes(self.read(*offset, 8)?.try_into().expect("it read eight"));
        let bytes = self.read(*offset + 8, length)?;
        *offset += 8 + length;
        Ok(bytes)
    }
}

impl Source for Packed {
    fn origin(&self) -> &Path {
        &self.input.path
    }

    fn manifest(&self) -> Result<Vec<u8>> {
        Ok(self.sealed.clone())
    }

    fn chunk(&self, file: usize, chunk: usize) -> Result<Vec<u8>> {
        let length = self.manifest.files[file].chunk_bytes(chunk);
        self.input.read(self.offsets[file] + chunk as u64 * CHUNK, length as u64)
    }
}
