//! The folders of a subnet's replicas. They last only while the network runs: they are made from
//! the subnet's own folder, and afterwards the one that most of them agree with takes its place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cannery_storage::{Checkpoint, History, Lock, Store, sync};

use super::Folder;
use crate::Error;
use crate::journal::Journal;
use crate::served::quorum;

impl Folder {
    /// Returns, for each subnet, the folder of each replica.
    pub fn replicate(&self, lock: &Lock, replicas: usize) -> Result<Vec<Vec<PathBuf>>, Error> {
        if replicas > 1 {
            for (subnet, folder) in self.checkpoint(lock)?.iter().enumerate() {
                let checkpoint = Checkpoint::open(folder)?;
                (1..replicas)
                    .try_for_each(|replica| self.begin_at(&checkpoint, (subnet, replica), false))?;
            }
        }
        let folders =
            |subnet| (0..replicas).map(|replica| self.home.replica(subnet, replica)).collect();
        Ok((0..self.home.subnets().len()).map(folders).collect())
    }

    /// Brings a stopped replica to another's checkpoint by state sync. Returns the bytes fetched.
    pub fn resync(
        &self,
        (subnet, replica): (usize, usize),
        source: &Path,
        is_suspect: bool,
    ) -> Result<u64, Error> {
        let [held, synced] = [self.home.scratch()?, self.home.scratch()?];
        // Its owner goes on, and may prune it meanwhile.
        let source = Checkpoint::open(source)?.link(&self.home.disk, &held.path())?;
        let own = History::read(&self.home.replica(subnet, replica));
        let to_hand = own
            .iter()
            .flat_map(|it| it.checkpoints.iter().flat_map(|&serial| it.checkpoint(serial)));
        let (checkpoint, transfer) = sync(
            &self.home.disk,
            &source,
            source.root,
            &to_hand.collect::<Vec<_>>(),
            &synced.path(),
        )?;
        self.begin_at(&checkpoint, (subnet, replica), is_suspect)?;
        Ok(transfer.fetched_bytes)
    }

    fn begin_at(
        &self,
        checkpoint: &Checkpoint,
        (subnet, replica): (usize, usize),
        is_suspect: bool,
    ) -> Result<(), Error> {
        let scratch = self.home.scratch()?;
        Store::create(&self.home.disk, &scratch.path(), checkpoint)?;
        Ok(self.home.put(&scratch.path(), &self.home.replica(subnet, replica), is_suspect)?)
    }

    /// Whatever was certified, a quorum has. Among the replicas that have come as far as that, one
    /// that has diverged is outvoted.
    pub fn elect(&self, lock: &Lock) -> Result<(), Error> {
        let replicated = self.home.replicated()?;
        for (subnet, folders) in replicated.iter().enumerate() {
            let mut votes = BTreeMap::<_, Vec<_>>::new();
            for folder in folders {
                if let Ok((_, node)) = Journal::take_over(&self.home.disk, folder, &self.engine) {
                    votes.entry((node.state.height(), node.state.hash())).or_default().push(folder);
                }
            }
            let opened: Vec<_> = votes.values().flatten().copied().collect();
            let mut heights: Vec<_> =
                votes.iter().flat_map(|(state, voters)| voters.iter().map(|_| state.0)).collect();
            let certified =
                heights.drain(heights.len().saturating_sub(quorum(folders.len()))..).min();
            votes.retain(|(height, _), _| Some(*height) >= certified);
            // With no replica that opens, the subnet's own folder is left to say what is wrong.
            let Some(winners) = votes.values().max_by_key(|voters| voters.len()) else {
                return Ok(());
            };
            let own = self.home.subnet(subnet);
            if !winners.contains(&&own) {
                let is_suspect = !opened.contains(&&own);
                self.home.put(winners[0], &own, is_suspect)?;
            }
        }
        if !replicated.is_empty() {
            self.home.drop_replicas(lock)?;
        }
        Ok(())
    }
}
