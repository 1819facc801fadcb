//! Runs the log again, to check it or to reach an earlier state. The network may be running.

use cannery_storage::{self as storage, Checkpoint, Cut, History, Scratch, catch_damage, decode};
use cannery_subnet::Block;
use serde::Serialize;

use super::{Folder, Listed, write_cut};
use crate::Error;
use crate::node::{Node, Record};

/// What was replayed of one subnet.
#[derive(Serialize)]
pub struct Replayed {
    pub from_height: u64,
    pub height: u64,
    pub blocks: u64,
    /// How many later checkpoints had the state hash that the replay came to.
    pub hashes_checked: u64,
    pub state_hash: String,
}

impl Folder {
    /// Runs all that is kept of each subnet's log, from its oldest checkpoint.
    pub fn replay(&self) -> Result<Vec<Replayed>, Error> {
        let scratch = self.home.scratch()?;
        let replay = |history: &History| Ok(self.run(history, history.checkpoints[0], |_| true)?.1);
        self.freeze(&scratch)?.iter().map(replay).collect()
    }

    /// Saves the network as it was at `height`.
    pub fn reopen(&self, height: u64, notes: &str) -> Result<(Listed, Vec<Replayed>), Error> {
        let scratch = self.home.scratch()?;
        let (cut, replayed) = self.cut_at(height, &scratch, notes)?;
        let name = Some(format!("height-{height}"))
            .filter(|name| self.check_vacant(name).is_ok())
            .unwrap_or_else(|| self.home.unused_name(&format!("height-{height}")));
        Ok((Listed::of(Some(name.clone()), &self.home.save(&name, &cut)?), replayed))
    }

    /// The height is the first subnet's. The others are taken at the time that it had then.
    pub(super) fn cut_at(
        &self,
        height: u64,
        into: &Scratch,
        notes: &str,
    ) -> Result<(Cut, Vec<Replayed>), Error> {
        let scratch = self.home.scratch()?;
        let (mut nodes, mut bases, mut reports) = (Vec::<Node>::new(), Vec::new(), Vec::new());
        for history in self.freeze(&scratch)? {
            let time_ns = nodes.first().map(|first| first.state.time().0);
            let is_past =
                |it: (u64, u64)| time_ns.map_or(it.0 <= height, |time_ns| it.1 <= time_ns);
            let (serial, base) = starting_point(&history, is_past)?.ok_or_else(|| {
                Error::Misuse(format!(
                    "Height {height} is older than the checkpoints that are kept. `cannery \
                     checkpoint list` shows them."
                ))
            })?;
            let (node, replayed, is_at_end) =
                match base.about().height == height && nodes.is_empty() {
                    // The log is left unread, so that this is the way back from damage to it.
                    true => {
                        let node = Node::unpack(&base, &self.engine)?;
                        (node.clone(), Replayed::nothing(&node), false)
                    }
                    false => {
                        self.run(&history, serial, |block| is_past((block.height, block.time.0)))?
                    }
                };
            if is_at_end && nodes.is_empty() && replayed.height < height {
                let reached = replayed.height;
                return Err(Error::Misuse(format!(
                    "The network is at height {reached}, short of {height}."
                )));
            }
            nodes.push(node);
            bases.push(base);
            reports.push(replayed);
        }
        Ok((write_cut(&self.home.disk, &into.path(), &nodes, &bases, notes)?, reports))
    }

    pub(super) fn freeze(&self, into: &Scratch) -> Result<Vec<History>, Error> {
        self.require_network()?;
        let freeze = |(index, subnet): (usize, &std::path::PathBuf)| {
            Ok(History::freeze(&self.home.disk, subnet, &into.path().join(index.to_string()))?)
        };
        self.home.subnets().iter().enumerate().map(freeze).collect()
    }

    /// Replays for as long as blocks are `wanted`, and says whether the log ran out first.
    fn run(
        &self,
        history: &History,
        serial: u64,
        wanted: impl Fn(&Block) -> bool,
    ) -> storage::Result<(Node, Replayed, bool)> {
        let run = || {
            let mut node = Node::unpack(&history.checkpoint(serial)?, &self.engine)?;
            let mut report = Replayed::nothing(&node);
            let mut ahead = history.checkpoints.iter().filter(|&&it| it > serial).peekable();
            let mut replay = history.replay(serial)?;
            loop {
                let record = replay.next_record()?;
                while let Some(&reached) = ahead.next_if(|&&it| it <= replay.serial) {
                    check_hash(&node, &history.checkpoint(reached)?)?;
                    report.hashes_checked += 1;
                }
                match record.map(|bytes| decode::<Record>(&bytes, replay.path())).transpose()? {
                    Some(record) if wanted(&record.block) => {
                        node.replay(record, replay.path(), &mut ())?
                    }
                    rest => {
                        let Replayed { height, state_hash, .. } = Replayed::nothing(&node);
                        return Ok((
                            node,
                            Replayed { height, state_hash, ..report },
                            rest.is_none(),
                        ));
                    }
                }
                report.blocks += 1;
            }
        };
        catch_damage(run).flatten().map_err(|error| history.as_in_original(error))
    }
}

impl Replayed {
    fn nothing(node: &Node) -> Self {
        let (height, state_hash) = (node.state.height(), hex::encode(node.state.hash()));
        Self { from_height: height, height, blocks: 0, hashes_checked: 0, state_hash }
    }
}

/// The newest sound checkpoint whose height and time are past.
pub(super) fn starting_point(
    history: &History,
    is_past: impl Fn((u64, u64)) -> bool,
) -> storage::Result<Option<(u64, Checkpoint)>> {
    let mut damage = None;
    for &serial in history.checkpoints.iter().rev() {
        let candidate = history.checkpoint(serial).and_then(|checkpoint| {
            let is_wanted = is_past((checkpoint.about().height, checkpoint.about().time_ns));
            is_wanted.then(|| checkpoint.verify().map(|()| (serial, checkpoint))).transpose()
        });
        match candidate {
            Ok(None) => {}
            Ok(found) => return Ok(found),
            Err(error) => _ = damage.get_or_insert(history.as_in_original(error)),
        }
    }
    damage.map_or(Ok(None), Err)
}

fn check_hash(node: &Node, checkpoint: &Checkpoint) -> storage::Result<()> {
    node.agrees_with(checkpoint).then_some(()).ok_or_else(|| storage::Error::Diverged {
        path: checkpoint.folder.clone(),
        how: format!("the state at height {} has another hash", node.state.height()),
    })
}
