//! How a [`Network`] comes from a folder or a checkpoint, and goes back into one.

use std::path::Path;

use cannery_engine::Engine;
use cannery_storage::{self as storage, Disk, Lock, Scratch};

use crate::folder::{Folder, read_cut, write_cut};
use crate::journal::Journal;
use crate::{Error, Network};

/// The hold that a network has on its folder.
pub struct Custody {
    pub journal: Journal,
    folder: Folder,
    _lock: Lock,
}

impl Network {
    /// Also returns the checkpoint's notes.
    pub fn from_checkpoint(path: &Path, engine: &Engine) -> Result<(Self, String), Error> {
        let (mut nodes, notes) = read_cut(path, engine)?;
        Ok((Self::around(nodes.remove(0), None), notes))
    }

    /// Opens the network in `root`. If there is none, a copy of this one is put there first.
    pub fn store_in(&self, disk: Disk, root: &Path) -> Result<Self, Error> {
        let folder = Folder::new(disk, root, self.node.engine.clone())?;
        let lock = folder.lock()?;
        if !folder.home.has_network() {
            folder.found(&lock, std::slice::from_ref(&self.node))?;
        }
        let (journal, node) =
            Journal::open(&folder.home.disk, &folder.home.subnet(0), &folder.engine)?;
        Ok(Self::around(node, Some(Custody { journal, folder, _lock: lock })))
    }

    /// Checkpoints a stored network now, and with a name, saves that.
    pub fn checkpoint(&mut self, name: Option<&str>, notes: &str) -> Result<(), Error> {
        let Some(Custody { journal, folder, .. }) = &mut self.custody else {
            let why =
                "A checkpoint with a name is kept in the network's state_dir, and it has none.";
            return name.map_or(Ok(()), |_| Err(Error::Misuse(why.into())));
        };
        name.map(|name| folder.check_vacant(name)).transpose()?;
        let subnets = [journal.checkpoint(&mut self.node)?.folder];
        name.map_or(Ok(()), |name| folder.save(Some(name), &subnets, notes).map(drop))
    }

    pub fn export(&self, path: &Path, notes: &str) -> Result<(), Error> {
        let (disk, scratch) = (Disk::default(), Scratch::new(&std::env::temp_dir())?);
        let cut = write_cut(&disk, &scratch.path(), std::slice::from_ref(&self.node), &[], notes)?;
        Ok(storage::export(&disk, &cut, path)?)
    }

    /// What went wrong with the folder and was got over, since this was last called.
    pub fn take_notices(&mut self) -> Vec<String> {
        self.custody.iter_mut().flat_map(|it| std::mem::take(&mut it.journal.notices)).collect()
    }

    /// Leaves a stored network with nothing to replay. Returns the last notices.
    pub fn close(mut self) -> Result<Vec<String>, Error> {
        let Some(Custody { journal, _lock, .. }) = self.custody else { return Ok(Vec::new()) };
        journal.close(&mut self.node)
    }

    /// Runs rounds, and returns only once they are on disk.
    pub(crate) fn durably(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let ran = run(self);
        let synced = self.custody.as_mut().map_or(Ok(()), |it| it.journal.sync(&mut self.node));
        ran.and(synced)
    }
}
