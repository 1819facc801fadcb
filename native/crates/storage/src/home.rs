//! A network's folder: the subnets as they are now, and the cuts that its user has saved.

use std::path::{Path, PathBuf};

use crate::cut::subnet_path;
use crate::disk::{list, unused_name};
use crate::{Cut, Disk, Error, Lock, Result, Scratch, Store};

const CURRENT: &str = "current";
const SAVED: &str = "saved";
const DAMAGED: &str = "damaged";
/// Whole, and about to become current.
const INCOMING: &str = ".cannery-incoming";
/// In the current network, while it has more than one replica of each subnet.
const REPLICAS: &str = "replicas";
/// This and `INCOMING` are cleared without asking, so they have names that no user's file has.
const SCRATCH: &str = ".cannery-scratch";
const MAX_NAME: usize = 100;

#[derive(Clone)]
pub struct Home {
    pub disk: Disk,
    pub root: PathBuf,
}

impl Home {
    pub fn new(disk: Disk, root: &Path) -> Result<Self> {
        // A subnet's files are opened long after this, whatever the working folder is by then.
        Ok(Self { disk, root: std::path::absolute(root).map_err(Error::io(root))? })
    }

    /// Keeps other networks out, and finishes or clears what a crash left half done.
    pub fn lock(&self) -> Result<Lock> {
        self.disk.make_folder(&self.root)?;
        let lock = Lock::take(&self.root)?;
        let [current, incoming, scratch] =
            [CURRENT, INCOMING, SCRATCH].map(|it| self.root.join(it));
        if incoming.exists() && !current.exists() {
            self.disk.rename(&incoming, &current)?;
        }
        self.disk.remove(&incoming)?;
        for path in list(&scratch)?.iter().map(|name| scratch.join(name)) {
            if let Ok(_abandoned) = Lock::take(&path) {
                self.disk.remove(&path)?;
            }
        }
        Ok(lock)
    }

    pub fn has_network(&self) -> bool {
        self.root.join(CURRENT).exists()
    }

    pub fn subnet(&self, index: usize) -> PathBuf {
        subnet_path(&self.root.join(CURRENT), index)
    }

    /// The first is among them even if it is missing.
    pub fn subnets(&self) -> Vec<PathBuf> {
        let others = (1..).map(|index| self.subnet(index)).take_while(|path| path.exists());
        [self.subnet(0)].into_iter().chain(others).collect()
    }

    /// The first replica's folder is the subnet's own.
    pub fn replica(&self, subnet: usize, replica: usize) -> PathBuf {
        match replica {
            0 => self.subnet(subnet),
            _ => subnet_path(&self.replicas(), subnet).join(replica.to_string()),
        }
    }

    fn replicas(&self) -> PathBuf {
        self.root.join(CURRENT).join(REPLICAS)
    }

    /// For each subnet that has further replicas, the folders of all of them that are there.
    pub fn replicated(&self) -> Result<Vec<Vec<PathBuf>>> {
        let folders = (0..).map(|subnet| (subnet, subnet_path(&self.replicas(), subnet)));
        let of = |(subnet, folder): (usize, PathBuf)| {
            let others = list(&folder)?.into_iter().map(|name| folder.join(name));
            Ok([self.subnet(subnet)].into_iter().filter(|it| it.exists()).chain(others).collect())
        };
        folders.take_while(|(_, folder)| folder.exists()).map(of).collect()
    }

    /// Moves a subnet's folder to `to`. What was there is removed, or if it is `suspect`, kept.
    pub fn put(&self, from: &Path, to: &Path, is_suspect: bool) -> Result<()> {
        let (scratch, damaged) = (self.scratch()?, self.root.join(DAMAGED));
        self.disk.make_folder(&to.with_file_name(""))?;
        if to.exists() && is_suspect {
            self.disk.make_folder(&damaged)?;
            self.disk.rename(to, &damaged.join(unused_name(&damaged, "replica")))?;
        } else if to.exists() {
            self.disk.rename(to, &scratch.path())?;
        }
        self.disk.rename(from, to)
    }

    pub fn drop_replicas(&self, _: &Lock) -> Result<()> {
        let scratch = self.scratch()?;
        self.disk.rename(&self.replicas(), &scratch.path())
    }

    /// On the same file system as the rest, so that files can be linked and moved into it.
    pub fn scratch(&self) -> Result<Scratch> {
        self.disk.make_folder(&self.root.join(SCRATCH))?;
        Scratch::new(&self.root.join(SCRATCH))
    }

    /// Puts `cut`, or nothing, in the place of the current network. That is removed if it
    /// `is_saved`; otherwise it is moved aside, and this returns where to.
    pub fn replace(&self, _: &Lock, cut: Option<&Cut>, is_saved: bool) -> Result<Option<PathBuf>> {
        let [current, incoming, damaged] =
            [CURRENT, INCOMING, DAMAGED].map(|it| self.root.join(it));
        let (disk, scratch) = (&self.disk, self.scratch()?);
        if let Some(cut) = cut {
            for (index, checkpoint) in cut.subnets.iter().enumerate() {
                Store::create(disk, &subnet_path(&scratch.path(), index), checkpoint)?;
            }
            disk.sync(&scratch.path())?;
            disk.remove(&incoming)?;
            disk.rename(&scratch.path(), &incoming)?;
        }
        let mut aside = None;
        if current.exists() {
            if !is_saved {
                disk.make_folder(&damaged)?;
                aside = Some(damaged.join(unused_name(&damaged, "network")));
            }
            disk.rename(&current, aside.as_ref().unwrap_or(&scratch.path()))?;
        }
        cut.map_or_else(|| disk.sync(&self.root), |_| disk.rename(&incoming, &current))?;
        Ok(aside)
    }

    pub fn saved_names(&self) -> Result<Vec<String>> {
        Ok(list(&self.root.join(SAVED))?.into_iter().filter(|name| is_name(name)).collect())
    }

    pub fn saved_path(&self, name: &str) -> Result<PathBuf> {
        match is_name(name) {
            true => Ok(self.root.join(SAVED).join(name)),
            false => Err(Error::Misuse(format!(
                "{name:.100?} cannot name a checkpoint. A name has up to {MAX_NAME} letters, \
                 digits, '-', '_' and '.', begins with a letter or a digit, and is not a number."
            ))),
        }
    }

    pub fn unused_name(&self, stem: &str) -> String {
        unused_name(&self.root.join(SAVED), stem)
    }

    /// The path that a cut of this name would have, if there is none yet.
    pub fn vacancy(&self, name: &str) -> Result<PathBuf> {
        match self.saved_path(name)? {
            path if path.exists() => {
                Err(Error::Misuse(format!("There is a checkpoint called {name} already.")))
            }
            path => Ok(path),
        }
    }

    /// Never in the place of another.
    pub fn save(&self, name: &str, cut: &Cut) -> Result<Cut> {
        let (path, scratch) = (self.vacancy(name)?, self.scratch()?);
        cut.link(&self.disk, &scratch.path())?;
        self.disk.make_folder(&self.root.join(SAVED))?;
        self.disk.sync(&self.root)?;
        self.disk.rename(&scratch.path(), &path)?;
        Cut::open(&path)
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        let scratch = self.scratch()?;
        self.disk.rename(&self.saved_path(name)?, &scratch.path())
    }
}

/// A number stands for a height.
fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && !name.bytes().all(|byte| byte.is_ascii_digit())
}
