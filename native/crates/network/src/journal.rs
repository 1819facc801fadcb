//! Keeps a node durable: logs its blocks, and checkpoints it while its rounds go on.

use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use cannery_engine::Engine;
use cannery_pages::PageMap;
use cannery_protocol::encoding::encode;
use cannery_protocol::{Blob, CHECKPOINT_INTERVAL, MANAGEMENT, MIB};
use cannery_storage::{
    self as storage, Checkpoint, Disk, Recovered, Store, Writer, catch_damage, decode,
};
use cannery_subnet::{Block, Effort, Event, MemoryId, Observer};

use crate::Error;
use crate::node::Node;

/// This much written, to memories or to the log, brings a checkpoint forward.
const EARLY_BYTES: u64 = 256 * MIB;
/// With this much, rounds wait for the checkpoint that is being written.
const MAX_BYTES: u64 = 512 * MIB;
/// Instant rounds can outrun any disk. After a checkpoint that took at least this long, the next
/// one that is merely on schedule waits several times as long.
const SLOW: Duration = Duration::from_millis(50);
const REST_FACTOR: u32 = 4;
const HANDOVER: Duration = Duration::from_secs(60);
const MAX_NOTICES: usize = 10;

pub struct Journal {
    store: Store,
    /// The node as the disk has it, to go back to if the disk takes no more.
    durable: Node,
    last: Checkpoint,
    job: Option<JoinHandle<storage::Result<Outcome>>>,
    /// The `mark` of the newest checkpoint begun, unless that has failed.
    begun_at: Option<(u64, usize, Blob)>,
    written_bytes: u64,
    /// Since the last was begun, each height counts once, or once for each execution in it.
    steps: u64,
    is_due: bool,
    rest_until: Instant,
    halted: Option<String>,
    /// What went wrong and was got over, for the user to know.
    pub notices: Vec<String>,
}

struct Outcome {
    checkpoint: Checkpoint,
    /// Each memory that is now stored otherwise: as it was then, and as it is stored.
    moves: Vec<(MemoryId, PageMap, PageMap)>,
    merged_all: bool,
    pruned: storage::Result<()>,
    took: Duration,
}

impl Journal {
    /// Rebuilds the node from its last sound checkpoint and the log.
    pub fn open(disk: &Disk, folder: &Path, engine: &Engine) -> Result<(Self, Node), Error> {
        let Recovered { store, state: (node, loaded_at), checkpoint, passed_over } =
            Store::open(disk, folder, |checkpoint, replay| {
                let mut node = Node::unpack(checkpoint, engine)?;
                let loaded_at = mark(&node);
                while let Some(record) = replay.next_record()? {
                    node.replay(decode(&record, replay.path())?, replay.path(), &mut ())?;
                }
                Ok((node, loaded_at))
            })?;
        let explain = |error| {
            format!(
                "{error} The network was rebuilt, with nothing lost, from the checkpoint at height \
                 {} and the log. The damaged checkpoint is now in {}.",
                loaded_at.0,
                folder.join("damaged").display()
            )
        };
        let journal = Self {
            store,
            durable: node.clone(),
            last: checkpoint,
            job: None,
            begun_at: Some(loaded_at.clone()),
            written_bytes: 0,
            steps: node.state.height() - loaded_at.0,
            is_due: mark(&node) != loaded_at,
            rest_until: Instant::now(),
            halted: None,
            notices: passed_over.into_iter().map(explain).collect(),
        };
        Ok((journal, node))
    }

    /// Like `open`, but a process that has lost its supervisor is given time to let go.
    pub fn take_over(disk: &Disk, folder: &Path, engine: &Engine) -> Result<(Self, Node), Error> {
        let deadline = Instant::now() + HANDOVER;
        loop {
            match Self::open(disk, folder, engine) {
                Err(Error::Storage(storage::Error::Locked(_))) if Instant::now() < deadline => {
                    thread::sleep(Duration::from_millis(20));
                }
                opened => return opened,
            }
        }
    }

    /// Executes and logs a block. The observer hears of a user's answer only once it is on disk;
    /// whatever else the block did must not be shown before `sync`.
    pub fn commit(
        &mut self,
        node: &mut Node,
        block: Block,
        observer: &mut dyn Observer,
    ) -> Result<Effort, Error> {
        let interval = |height| height / CHECKPOINT_INTERVAL;
        self.is_due |= interval(block.height) > interval(node.state.height());
        let heights = block.height - node.state.height();
        let mut events = Vec::new();
        let effort = self.or_halt(node, |journal, node| {
            let (record, effort) = catch_damage(|| node.execute_for_log(block, &mut events))?;
            journal.store.append(&encode(&record)).map(|()| effort)
        })?;
        if events.iter().any(answers_a_user) {
            self.sync(node)?;
        }
        let executions = events.iter().filter(|it| matches!(it, Event::Ran { .. })).count();
        self.steps += heights.max(executions as u64);
        events.into_iter().for_each(|event| observer.observe(event));
        self.written_bytes += effort.written_bytes;
        self.tend(node).map(|()| effort)
    }

    pub fn sync(&mut self, node: &mut Node) -> Result<(), Error> {
        if node.state.height() > self.durable.state.height() {
            self.or_halt(node, |journal, _| journal.store.sync())?;
            self.durable = node.clone();
        }
        Ok(())
    }

    /// Takes in a checkpoint that has been written, and begins one that is due.
    pub fn tend(&mut self, node: &mut Node) -> Result<(), Error> {
        let bytes = self.written_bytes.max(self.store.logged_bytes());
        if self.job.as_ref().is_some_and(|job| job.is_finished() || bytes > MAX_BYTES) {
            self.finish_quietly(node)?;
        }
        let is_due = bytes > EARLY_BYTES || (self.is_due && self.has_rested(node));
        if is_due && self.job.is_none() { self.begin(node) } else { Ok(()) }
    }

    /// A checkpoint writes every canister's record, so a step pays for at most one of them.
    fn has_rested(&self, node: &Node) -> bool {
        self.steps >= node.state.canister_count() as u64 && self.rest_until <= Instant::now()
    }

    pub fn is_writing(&self) -> bool {
        self.job.is_some()
    }

    /// Whether `finish` would return at once.
    pub fn has_written(&self) -> bool {
        self.job.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Returns once the node, as it is now, is in a checkpoint.
    pub fn checkpoint(&mut self, node: &mut Node) -> Result<Checkpoint, Error> {
        self.begin(node)?;
        self.finish(node)
    }

    /// Sets a checkpoint of the node going, unless the last one is of this very state.
    pub fn begin(&mut self, node: &mut Node) -> Result<(), Error> {
        self.finish_quietly(node)?;
        self.is_due = false;
        if self.begun_at == Some(mark(node)) {
            return Ok(());
        }
        self.sync(node)?;
        let writer = self.or_halt(node, |journal, _| journal.store.begin_checkpoint())?;
        (self.begun_at, self.written_bytes, self.steps) = (Some(mark(node)), 0, 0);
        let (node, previous) = (node.clone(), self.last.clone());
        self.job = Some(thread::spawn(move || write(&writer, &node, &previous)));
        Ok(())
    }

    /// Waits for the checkpoint that was last begun.
    pub fn finish(&mut self, node: &mut Node) -> Result<Checkpoint, Error> {
        let Some(job) = self.job.take() else {
            return match self.begun_at {
                Some(_) => Ok(self.last.clone()),
                None => Err(Error::Unsaved(self.notices.last().cloned().unwrap_or_default())),
            };
        };
        let outcome = match job.join().unwrap_or_else(|panic| resume_unwind(panic)) {
            Ok(outcome) => outcome,
            Err(error @ storage::Error::Damaged { .. }) => return Err(self.halt(node, error)),
            Err(error) => {
                self.begun_at = None;
                return Err(Error::Unsaved(format!("A checkpoint could not be written: {error}.")));
            }
        };
        let Outcome { checkpoint, moves, merged_all, pruned, took } = outcome;
        self.last = checkpoint.clone();
        if took >= SLOW {
            self.rest_until = Instant::now() + took * REST_FACTOR;
        }
        if let Err(error) = pruned {
            self.note(format!("Old checkpoints could not be removed: {error}."));
        }
        self.sync(node)?;
        for (id, earlier, stored) in &moves {
            node.state.rebase(*id, earlier, stored);
        }
        let spent = (moves, std::mem::replace(&mut self.durable, node.clone()));
        let engine = node.engine.clone();
        // Freeing all that was written takes longer than a round should.
        thread::spawn(move || {
            drop(spent);
            // Warm instances would keep the old files on the disk.
            merged_all.then(|| engine.evict_instances());
        });
        Ok(checkpoint)
    }

    /// The log holds everything, so a checkpoint that nobody asked for may fail.
    fn finish_quietly(&mut self, node: &mut Node) -> Result<(), Error> {
        match self.is_writing().then(|| self.finish(node)) {
            Some(Err(Error::Unsaved(why))) => self.note(why),
            Some(Err(error)) => return Err(error),
            _ => {}
        }
        Ok(())
    }

    /// A clean stop, after which opening has nothing to replay.
    pub fn close(mut self, node: &mut Node) -> Result<Vec<String>, Error> {
        if self.halted.is_none() {
            self.begin(node)?;
            self.finish_quietly(node)?;
        }
        Ok(std::mem::take(&mut self.notices))
    }

    fn note(&mut self, notice: String) {
        self.notices.drain(..self.notices.len().saturating_sub(MAX_NOTICES - 1));
        self.notices.push(notice);
    }

    fn or_halt<T>(
        &mut self,
        node: &mut Node,
        work: impl FnOnce(&mut Self, &mut Node) -> storage::Result<T>,
    ) -> Result<T, Error> {
        self.check_running()?;
        work(self, node).map_err(|error| self.halt(node, error))
    }

    pub fn check_running(&self) -> Result<(), Error> {
        self.halted.clone().map_or(Ok(()), |why| Err(Error::Halted(why)))
    }

    fn halt(&mut self, node: &mut Node, error: storage::Error) -> Error {
        *node = self.durable.clone();
        Error::Halted(self.halted.insert(error.to_string().trim_end_matches('.').into()).clone())
    }
}

/// The folder stays locked for as long as anything writes to it.
impl Drop for Journal {
    fn drop(&mut self) {
        let _outcome = self.job.take().map(JoinHandle::join);
    }
}

/// Between two blocks a pool only grows, so this tells a node from all its earlier selves.
fn mark(node: &Node) -> (u64, usize, Blob) {
    (node.state.height(), node.pool.len(), node.conductor.clone())
}

fn answers_a_user(event: &Event) -> bool {
    matches!(event, Event::Answered { cause, .. } if cause.call.issuer == MANAGEMENT)
}

fn write(writer: &Writer, node: &Node, previous: &Checkpoint) -> storage::Result<Outcome> {
    let began = Instant::now();
    let written = writer.write(previous, &catch_damage(|| node.pack())?)?;
    let moved = |(id, memory): (_, &PageMap)| {
        let stored = &written.memories[&memory.digest()];
        let [old, new] = [memory, stored].map(|it| it.layers().iter().map(Arc::as_ptr));
        (!memory.is_stored() || old.ne(new)).then(|| (id, memory.clone(), stored.clone()))
    };
    let moves = node.state.memories().filter_map(moved).collect();
    let pruned = writer.prune(&written);
    let (checkpoint, merged_all) = (written.checkpoint, written.merged_all);
    Ok(Outcome { checkpoint, moves, merged_all, pruned, took: began.elapsed() })
}
