//! Lists and verifies what a folder holds. The network may be running.

use cannery_storage::{self as storage, Checkpoint, Cut, History};
use serde::Serialize;

use super::Folder;
use crate::Error;

/// A checkpoint at a glance. Height and time are the first subnet's.
#[derive(Default, Serialize)]
pub struct Listed {
    /// Those that the network makes for itself have none.
    pub name: Option<String>,
    pub height: Option<u64>,
    pub time_ns: Option<u64>,
    pub bytes: Option<u64>,
    /// One for each subnet.
    pub state_hashes: Vec<String>,
    pub root_hashes: Vec<String>,
    pub notes: String,
    /// Why the rest is missing.
    pub problem: Option<String>,
}

impl Listed {
    pub(super) fn of(name: Option<String>, Cut { subnets, notes }: &Cut) -> Self {
        Self {
            name,
            height: Some(subnets[0].about().height),
            time_ns: Some(subnets[0].about().time_ns),
            bytes: Some(subnets.iter().map(Checkpoint::bytes).sum()),
            state_hashes: subnets.iter().map(|it| it.about().state_hash.to_string()).collect(),
            root_hashes: subnets.iter().map(|it| it.root.to_string()).collect(),
            notes: notes.clone(),
            problem: None,
        }
    }

    fn or_problem(name: Option<String>, cut: storage::Result<Cut>) -> Self {
        match cut {
            Ok(cut) => Self::of(name, &cut),
            Err(error) => Self { name, problem: Some(error.to_string()), ..Self::default() },
        }
    }
}

impl Folder {
    /// The saved checkpoints, and then those that the first subnet has made for itself.
    pub fn list(&self) -> Result<Vec<Listed>, Error> {
        let mut listed = Vec::new();
        for name in self.home.saved_names()? {
            let cut = Cut::open(&self.home.saved_path(&name)?);
            listed.push(Listed::or_problem(Some(name), cut));
        }
        listed.sort_by_key(|it| it.time_ns);
        if let Ok(history) = History::read(&self.home.subnet(0)) {
            let alone = |checkpoint| Cut { subnets: vec![checkpoint], notes: String::new() };
            let cuts = history.checkpoints.iter().map(|&it| history.checkpoint(it).map(alone));
            listed.extend(cuts.map(|cut| Listed::or_problem(None, cut)));
        }
        Ok(listed)
    }

    /// Reads every byte of one saved checkpoint, or of everything. Returns how many checkpoints
    /// that was, and all that is wrong.
    pub fn verify(&self, name: Option<&str>) -> Result<(usize, Vec<String>), Error> {
        let names = name.map_or_else(|| self.home.saved_names(), |name| Ok(vec![name.into()]))?;
        let (mut count, mut problems) = (names.len(), Vec::new());
        for name in &names {
            problems.extend(Cut::open(&self.saved_path(name)?).and_then(|cut| cut.verify()).err());
        }
        if name.is_none() && self.home.has_network() {
            let scratch = self.home.scratch()?;
            match self.freeze(&scratch) {
                Ok(histories) => histories.iter().for_each(|history| {
                    count += history.checkpoints.len();
                    problems.extend(history.verify());
                }),
                Err(Error::Storage(error @ storage::Error::Damaged { .. })) => problems.push(error),
                Err(error) => return Err(error),
            }
        }
        Ok((count, problems.iter().map(ToString::to_string).collect()))
    }
}
