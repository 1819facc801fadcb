//! How a [`Network`] comes from a folder or a checkpoint, and goes back into one.

use std::path::Path;

use cannery_engine::Engine;
use cannery_storage::{self as storage, Disk, Lock, Scratch};

use super::Network;
use super::world::World;
use crate::Error;
use crate::folder::{Folder, read_cut, write_cut};
use crate::journal::Journal;
use crate::node::Node;

/// The hold that a network has on its folder.
pub struct Custody {
    pub journals: Vec<Journal>,
    folder: Folder,
    _lock: Lock,
}

impl Network {
    /// Also returns the checkpoint's notes.
    pub fn from_checkpoint(path: &Path, engine: &Engine) -> Result<(Self, String), Error> {
        let (nodes, notes) = read_cut(path, engine)?;
        Ok((Self::around(World::new(nodes), None), notes))
    }

    /// Opens the network in `root`. If there is none, a copy of this one is put there first.
    pub fn store_in(&self, disk: Disk, root: &Path) -> Result<Self, Error> {
        let folder = Folder::new(disk, root, self.world.nodes[0].engine.clone())?;
        let lock = folder.lock()?;
        if !folder.home.has_network() {
            folder.found(&lock, &self.stowed())?;
        }
        let (journals, nodes) = folder.open_subnets(&lock)?.into_iter().unzip();
        Ok(Self::around(World::new(nodes), Some(Custody { journals, folder, _lock: lock })))
    }

    /// Checkpoints a stored network now, and with a name, saves that.
    pub fn checkpoint(&mut self, name: Option<&str>, notes: &str) -> Result<(), Error> {
        let Some(Custody { journals, folder, .. }) = &mut self.custody else {
            let why =
                "A checkpoint with a name is kept in the network's state_dir, and it has none.";
            return name.map_or(Ok(()), |_| Err(Error::Misuse(why.into())));
        };
        name.map(|name| folder.check_vacant(name)).transpose()?;
        self.world.stow();
        let checkpoint = |(journal, node): (&mut Journal, _)| Ok(journal.checkpoint(node)?.folder);
        let subnets = journals.iter_mut().zip(&mut self.world.nodes).map(checkpoint);
        let subnets = subnets.collect::<Result<Vec<_>, Error>>()?;
        name.map_or(Ok(()), |name| folder.save(Some(name), &subnets, notes).map(drop))
    }

    pub fn export(&self, path: &Path, notes: &str) -> Result<(), Error> {
        let (disk, scratch) = (Disk::default(), Scratch::new(&std::env::temp_dir())?);
        let cut = write_cut(&disk, &scratch.path(), &self.stowed(), &[], notes)?;
        Ok(storage::export(&disk, &cut, path)?)
    }

    fn stowed(&self) -> Vec<Node> {
        let mut world = self.world.clone();
        world.stow();
        world.nodes
    }

    /// What went wrong with the folder and was got over, since this was last called.
    pub fn take_notices(&mut self) -> Vec<String> {
        let journals = self.custody.iter_mut().flat_map(|custody| &mut custody.journals);
        journals.flat_map(|journal| std::mem::take(&mut journal.notices)).collect()
    }

    /// Leaves a stored network with nothing to replay. Returns the last notices.
    pub fn close(mut self) -> Result<Vec<String>, Error> {
        let Some(Custody { journals, _lock, .. }) = self.custody else { return Ok(Vec::new()) };
        self.world.stow();
        let closed =
            journals.into_iter().zip(&mut self.world.nodes).map(|(it, node)| it.close(node));
        Ok(closed.collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(super) fn require_no_log(&self, to: &str) -> Result<(), Error> {
        self.custody.as_ref().map_or(Ok(()), |_| {
            Err(Error::Misuse(format!(
                "A network with a state_dir cannot {to}, as its log could not say so. Use fork()."
            )))
        })
    }

    /// Runs rounds, and returns only once they are on disk.
    pub(super) fn durably(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(custody) = &self.custody else { return run(self) };
        // A subnet that has gone back to its last durable state is out of step with the rest.
        custody.journals.iter().try_for_each(Journal::check_running)?;
        let ran = run(self);
        let journals = self.custody.iter_mut().flat_map(|custody| &mut custody.journals);
        ran.and(journals.zip(&mut self.world.nodes).try_for_each(|(it, node)| it.sync(node)))
    }
}
