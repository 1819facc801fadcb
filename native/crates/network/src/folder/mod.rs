//! What a user can do with a network's folder: save, restore, reset, hand on and check it.

mod past;
mod replicas;
mod retrace;
mod survey;

use std::path::{Path, PathBuf};

use cannery_engine::Engine;
use cannery_protocol::Principal;
use cannery_storage::{
    self as storage, Archive, Checkpoint, Cut, Disk, History, Home, Lock, Scratch, Transfer,
    catch_damage, write_checkpoint,
};
use serde::Serialize;

pub use self::survey::Listed;
use crate::journal::Journal;
use crate::node::Node;
use crate::{Error, Genesis};

pub struct Folder {
    pub(crate) home: Home,
    pub(crate) engine: Engine,
}

/// A checkpoint that can be restored.
pub enum Target {
    Saved(String),
    /// Any that the checkpoints and the log still reach.
    Height(u64),
}

/// What became of the network that was replaced.
#[derive(Default, Serialize)]
pub struct Replaced {
    pub kept_as: Option<String>,
    /// Where it is if it could not be opened, and why it could not.
    pub moved_to: Option<PathBuf>,
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct Restored {
    pub checkpoint: Listed,
    pub replaced: Replaced,
    pub root_subnet: Principal,
    pub canisters: Vec<Principal>,
}

#[derive(Serialize)]
pub struct Imported {
    pub checkpoint: Listed,
    pub fetched_bytes: u64,
    /// How many of its canisters the importer does not control.
    pub uncontrolled: usize,
}

impl Folder {
    pub fn new(disk: Disk, root: &Path, engine: Engine) -> Result<Self, Error> {
        Ok(Self { home: Home::new(disk, root)?, engine })
    }

    /// What changes the current network takes this, and no subnet may be running meanwhile.
    pub fn lock(&self) -> Result<Lock, Error> {
        let lock = self.home.lock()?;
        self.elect(&lock)?;
        Ok(lock)
    }

    /// Starts a network here, unless there is one.
    pub fn ensure(&self, lock: &Lock, genesis: Genesis) -> Result<(), Error> {
        if !self.home.has_network() {
            self.found(lock, &Node::all_of(genesis, &self.engine)?)?;
        }
        Ok(())
    }

    pub(crate) fn found(&self, lock: &Lock, nodes: &[Node]) -> Result<(), Error> {
        let scratch = self.home.scratch()?;
        let cut = write_cut(&self.home.disk, &scratch.path(), nodes, &[], "")?;
        self.home.replace(lock, Some(&cut), false)?;
        Ok(())
    }

    /// Checkpoints a network that is not running, and returns the folders of the checkpoints.
    pub fn checkpoint(&self, lock: &Lock) -> Result<Vec<PathBuf>, Error> {
        self.require_network()?;
        let checkpoint =
            |(mut journal, mut node): (Journal, _)| Ok(journal.checkpoint(&mut node)?.folder);
        self.open_subnets(lock)?.into_iter().map(checkpoint).collect()
    }

    pub(crate) fn open_subnets(&self, _: &Lock) -> Result<Vec<(Journal, Node)>, Error> {
        let open = |subnet: PathBuf| Journal::take_over(&self.home.disk, &subnet, &self.engine);
        let opened = self.home.subnets().into_iter().map(open).collect::<Result<Vec<_>, _>>()?;
        Node::check_complete(opened.iter().map(|(_, node)| node), &self.home.root)?;
        Ok(opened)
    }

    /// Keeps the subnets' checkpoints under a name, out of the reach of pruning.
    pub fn save(
        &self,
        name: Option<&str>,
        subnets: &[PathBuf],
        notes: &str,
    ) -> Result<Listed, Error> {
        let subnets = subnets.iter().map(|it| Checkpoint::open(it)).collect::<Result<_, _>>()?;
        let name = name.map_or_else(|| self.home.unused_name("checkpoint"), Into::into);
        let cut = self.home.save(&name, &Cut { subnets, notes: notes.into() })?;
        Ok(Listed::of(Some(name), &cut))
    }

    pub fn check_vacant(&self, name: &str) -> Result<(), Error> {
        Ok(self.home.vacancy(name).map(drop)?)
    }

    pub fn delete(&self, name: &str) -> Result<(), Error> {
        self.saved_path(name)?;
        Ok(self.home.delete(name)?)
    }

    /// `notes` go with the checkpoint that is made of what is replaced.
    pub fn restore(&self, lock: &Lock, target: &Target, notes: &str) -> Result<Restored, Error> {
        let scratch = self.home.scratch()?;
        let (name, cut) = match target {
            Target::Saved(name) => (Some(name.clone()), Cut::open(&self.saved_path(name)?)?),
            Target::Height(height) => (None, self.cut_at(*height, &scratch, notes)?.0),
        };
        cut.verify()?;
        let nodes = unpack(&cut, &self.engine)?;
        Ok(Restored {
            replaced: self.replace(lock, Some(&cut), "before-restore", notes)?,
            checkpoint: Listed::of(name, &cut),
            root_subnet: nodes[0].state.spec().id,
            canisters: nodes.iter().flat_map(|node| node.state.canister_ids()).collect(),
        })
    }

    pub fn reset(&self, lock: &Lock, notes: &str) -> Result<Replaced, Error> {
        self.replace(lock, None, "before-reset", notes)
    }

    fn replace(
        &self,
        lock: &Lock,
        cut: Option<&Cut>,
        stem: &str,
        notes: &str,
    ) -> Result<Replaced, Error> {
        use storage::Error::{Damaged, Diverged, TooNew};
        let mut replaced = Replaced::default();
        if self.home.has_network() {
            let name = self.home.unused_name(stem);
            match self.checkpoint(lock).and_then(|subnets| self.save(Some(&name), &subnets, notes))
            {
                Ok(_) => replaced.kept_as = Some(name),
                Err(Error::Storage(error @ (Damaged { .. } | Diverged { .. } | TooNew { .. }))) => {
                    replaced.problem = Some(error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
        replaced.moved_to = self.home.replace(lock, cut, replaced.kept_as.is_some())?;
        Ok(replaced)
    }

    pub fn export(&self, name: &str, path: &Path) -> Result<Listed, Error> {
        let cut = Cut::open(&self.saved_path(name)?)?;
        storage::export(&self.home.disk, &cut, path)?;
        Ok(Listed::of(Some(name.into()), &cut))
    }

    /// With `take_control`, the importer joins the controllers of every canister.
    pub fn import(
        &self,
        path: &Path,
        name: &str,
        importer: Principal,
        take_control: bool,
    ) -> Result<Imported, Error> {
        self.check_vacant(name)?;
        let (archive, disk) = (Archive::open(path)?, &self.home.disk);
        let [first, second] = [self.home.scratch()?, self.home.scratch()?];
        let (mut cut, Transfer { fetched_bytes, .. }) =
            archive.unpack(disk, &self.to_hand()?, &first.path())?;
        let mut nodes = unpack(&cut, &self.engine)?;
        let mut uncontrolled = nodes.iter_mut().map(|it| it.state.grant_control(importer)).sum();
        if take_control && uncontrolled > 0 {
            cut = write_cut(disk, &second.path(), &nodes, &cut.subnets, &cut.notes)?;
            uncontrolled = 0;
        }
        let checkpoint = Listed::of(Some(name.into()), &self.home.save(name, &cut)?);
        Ok(Imported { checkpoint, fetched_bytes, uncontrolled })
    }

    /// Every checkpoint here that can be read, for a sync to take chunks from.
    fn to_hand(&self) -> Result<Vec<Checkpoint>, Error> {
        let mut found = Vec::new();
        for name in self.home.saved_names()? {
            found.extend(
                Cut::open(&self.home.saved_path(&name)?).into_iter().flat_map(|it| it.subnets),
            );
        }
        for history in self.home.subnets().iter().flat_map(|subnet| History::read(subnet)) {
            found.extend(history.checkpoints.iter().flat_map(|&serial| history.checkpoint(serial)));
        }
        Ok(found)
    }

    /// The path of a checkpoint that exists.
    pub fn saved_path(&self, name: &str) -> Result<PathBuf, Error> {
        match self.home.saved_path(name)? {
            path if path.exists() => Ok(path),
            _ => Err(Error::Misuse(format!(
                "There is no checkpoint called {name}. `cannery checkpoint list` shows what there is."
            ))),
        }
    }

    fn require_network(&self) -> Result<(), Error> {
        let none = || Error::Misuse("There is no network yet. `cannery deploy` starts one.".into());
        self.home.has_network().then_some(()).ok_or_else(none)
    }
}

/// Reads an exported checkpoint, or a saved one's folder, and leaves it as it is.
pub(crate) fn read_cut(path: &Path, engine: &Engine) -> Result<(Vec<Node>, String), Error> {
    // The files of an archive stay mapped after their names are gone.
    let scratch = Scratch::new(&std::env::temp_dir())?;
    let cut = match path.is_dir() {
        true => Cut::open(path)?,
        false => Archive::open(path)?.unpack(&Disk::default(), &[], &scratch.path())?.0,
    };
    Ok((unpack(&cut, engine)?, cut.notes))
}

/// Each node is written on top of the checkpoint that it came from, if there is one in `bases`.
pub(crate) fn write_cut(
    disk: &Disk,
    folder: &Path,
    nodes: &[Node],
    bases: &[Checkpoint],
    notes: &str,
) -> storage::Result<Cut> {
    Cut::assemble(disk, folder, (nodes.len(), notes), |index, path| {
        write_checkpoint(disk, path, bases.get(index), &catch_damage(|| nodes[index].pack())?)
    })
}

fn unpack(cut: &Cut, engine: &Engine) -> storage::Result<Vec<Node>> {
    let nodes = cut.subnets.iter().map(|checkpoint| Node::unpack(checkpoint, engine));
    let nodes = nodes.collect::<Result<Vec<_>, _>>()?;
    Node::check_complete(nodes.iter(), &cut.subnets[0].folder.with_file_name("")).map(|()| nodes)
}
