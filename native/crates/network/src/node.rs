//! A subnet's state, with the log that makes it durable.

use std::path::Path;
use std::sync::Arc;

use cannery_engine::Engine;
use cannery_storage::{self as storage, Lock, Log, Replay};
use cannery_subnet::{Block, Event, Observer, Runtime, State};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::genesis::{Genesis, Keys};

const FORMAT: u32 = 1;

pub struct Node {
    pub genesis: Arc<Genesis>,
    pub keys: Arc<Keys>,
    pub engine: Engine,
    pub state: State,
    disk: Option<Disk>,
}

struct Disk {
    /// `None` once a write has failed: the state is then ahead of the log.
    log: Option<Log>,
    _lock: Lock,
}

#[derive(Serialize, Deserialize)]
struct GenesisFile {
    format: u32,
    #[serde(flatten)]
    genesis: Genesis,
}

#[derive(Serialize, Deserialize)]
struct Record {
    engine: u32,
    block: Block,
    outcome: [u8; 32],
}

impl Node {
    pub fn in_memory(genesis: Genesis, engine: Engine) -> Result<Self, Error> {
        let (spec, keys) = genesis.unfold()?;
        let state = State::new(spec, genesis.time);
        Ok(Self { genesis: Arc::new(genesis), keys, engine, state, disk: None })
    }

    /// Opens the subnet stored under `state_dir`, or starts one there from `if_new`.
    pub fn open(state_dir: &Path, if_new: Genesis, engine: Engine) -> Result<Self, Error> {
        if_new.unfold()?;
        let folder = state_dir.join("subnet-0");
        let lock = Lock::take(&folder)?;
        let (genesis_path, log_path) = (folder.join("genesis.json"), folder.join("blocks.log"));
        if !genesis_path.exists() {
            // Genesis is written last, so a log without it was never used, or has lost it.
            if log_path.exists() && Replay::open(&log_path)?.next_record()?.is_some() {
                return Err(storage::Error::damaged(&folder, "it has no genesis.json").into());
            }
            Replay::create(&log_path)?;
            let file = GenesisFile { format: FORMAT, genesis: if_new };
            let json = serde_json::to_vec_pretty(&file).expect("it is plain data");
            storage::write_durably(&genesis_path, &json)?;
        }
        let mut node = Self::in_memory(read_genesis(&genesis_path)?, engine)?;
        node.disk = Some(Disk { log: Some(node.replay(&log_path)?), _lock: lock });
        Ok(node)
    }

    fn replay(&mut self, path: &Path) -> Result<Log, Error> {
        let mut replay = Replay::open(path)?;
        while let Some(bytes) = replay.next_record()? {
            let Record { engine, block, outcome } = postcard::from_bytes(&bytes)
                .map_err(|error| storage::Error::damaged(path, format!("a block: {error}")))?;
            let follows = block.height > self.state.height() && block.time >= self.state.time();
            if !follows || self.execute_and_digest(&block, &mut ()) != outcome {
                return Err(Error::Diverged {
                    path: path.into(),
                    height: block.height,
                    recorded: engine,
                });
            }
        }
        Ok(replay.finish()?)
    }

    pub fn is_stored(&self) -> bool {
        self.disk.is_some()
    }

    pub fn fork(&self) -> Self {
        Self {
            genesis: self.genesis.clone(),
            keys: self.keys.clone(),
            engine: self.engine.clone(),
            state: self.state.clone(),
            disk: None,
        }
    }

    /// Executes a block. What the observer learns must not be shown until this has returned `Ok`.
    pub fn commit(&mut self, block: Block, observer: &mut dyn Observer) -> Result<(), Error> {
        let Some(disk) = &mut self.disk else {
            self.state.execute(&block, Runtime::new(&self.engine), observer);
            return Ok(());
        };
        let mut log = disk.log.take().ok_or(Error::Halted)?;
        let mut events = Vec::new();
        let outcome = self.execute_and_digest(&block, &mut events);
        let record = Record { engine: cannery_engine::VERSION, block, outcome };
        log.append(&postcard::to_stdvec(&record).expect("it is plain data"))?;
        self.disk.as_mut().expect("it was there above").log = Some(log);
        events.into_iter().for_each(|event| observer.observe(event));
        Ok(())
    }

    fn execute_and_digest(&mut self, block: &Block, observer: &mut dyn Observer) -> [u8; 32] {
        let mut digest = Digest { hasher: blake3::Hasher::new(), next: observer };
        digest.hasher.update(&self.state.spec().root_key);
        self.state.execute(block, Runtime::new(&self.engine), &mut digest);
        digest.hasher.finalize().into()
    }
}

fn read_genesis(path: &Path) -> Result<Genesis, storage::Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let json = std::fs::read(path).map_err(storage::Error::io(path))?;
    let damaged = |error: serde_json::Error| storage::Error::damaged(path, error.to_string());
    match serde_json::from_slice(&json).map_err(damaged)? {
        Versioned { format: found } if found > FORMAT => {
            Err(storage::Error::TooNew { path: path.into(), found, supported: FORMAT })
        }
        _ => Ok(serde_json::from_slice::<GenesisFile>(&json).map_err(damaged)?.genesis),
    }
}

/// Hashes what a round came to: its answers, counts and fees. This is far cheaper than hashing the
/// state, and a replay that goes another way can hardly leave all of them alike.
struct Digest<'a> {
    hasher: blake3::Hasher,
    next: &'a mut dyn Observer,
}

impl Observer for Digest<'_> {
    fn observe(&mut self, event: Event) {
        match &event {
            Event::Answered { answer: Ok(reply), .. } => self.hasher.update(reply),
            Event::Answered { answer: Err(reject), .. } => {
                self.hasher.update(&(reject.error as u16).to_le_bytes())
            }
            Event::Ran { instructions, .. } => self.hasher.update(&instructions.to_le_bytes()),
            Event::Charged { cycles, .. } | Event::Refunded { cycles, .. } => {
                self.hasher.update(&cycles.0.to_le_bytes())
            }
            _ => &mut self.hasher,
        };
        self.next.observe(event);
    }
}
