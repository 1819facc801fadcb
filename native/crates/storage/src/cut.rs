//! One checkpoint of every subnet, taken at one moment: what users save, restore and hand on.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::format::Format;
use crate::{Checkpoint, Disk, Error, Hash, Result};

const FORMAT: Format = Format { kind: "cut", version: 1 };
const COVER: &str = "cut";

pub struct Cut {
    pub subnets: Vec<Checkpoint>,
    /// Whatever its maker wants to go with it, such as the names of its canisters.
    pub notes: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Cover {
    pub roots: Vec<Hash>,
    pub notes: String,
}

impl Cover {
    pub fn unseal(bytes: &[u8], path: &Path) -> Result<Self> {
        let (cover, _): (Self, _) = FORMAT.unseal(bytes, path)?;
        if cover.roots.is_empty() {
            Err(Error::damaged(path, "it has no subnet"))
        } else {
            Ok(cover)
        }
    }
}

impl Cut {
    /// Reads the manifests alone.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(COVER);
        let bytes = fs::read(&path).map_err(Error::reading(&path))?;
        let Cover { roots, notes } = Cover::unseal(&bytes, &path)?;
        let open = |(index, root)| match Checkpoint::open(&subnet_path(folder, index))? {
            checkpoint if checkpoint.root == root => Ok(checkpoint),
            other => {
                Err(Error::damaged(&other.folder, "it is another checkpoint than it should be"))
            }
        };
        let subnets = roots.into_iter().enumerate().map(open).collect::<Result<_>>()?;
        Ok(Self { subnets, notes })
    }

    /// Makes a cut in the new `folder`. `place` puts a subnet's checkpoint where it is told to.
    pub fn assemble(
        disk: &Disk,
        folder: &Path,
        (count, notes): (usize, &str),
        mut place: impl FnMut(usize, &Path) -> Result<Checkpoint>,
    ) -> Result<Self> {
        disk.make_folder(folder)?;
        let subnets = (0..count).map(|index| place(index, &subnet_path(folder, index)));
        let cut = Self { subnets: subnets.collect::<Result<_>>()?, notes: notes.into() };
        disk.write(&folder.join(COVER), &cut.cover())?;
        disk.sync(folder)?;
        Ok(cut)
    }

    pub fn link(&self, disk: &Disk, folder: &Path) -> Result<Self> {
        let link = |index: usize, path: &Path| self.subnets[index].link(disk, path);
        Self::assemble(disk, folder, (self.subnets.len(), &self.notes), link)
    }

    pub fn verify(&self) -> Result<()> {
        self.subnets.iter().try_for_each(Checkpoint::verify)
    }

    pub(crate) fn cover(&self) -> Vec<u8> {
        let roots = self.subnets.iter().map(|checkpoint| checkpoint.root).collect();
        FORMAT.seal(&Cover { roots, notes: self.notes.clone() })
    }
}

pub(crate) fn subnet_path(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("subnet-{index}"))
}
