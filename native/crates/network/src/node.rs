//! One subnet as a host holds it, and the forms in which it and its blocks are stored.

use std::path::Path;
use std::sync::Arc;

use cannery_engine::{Engine, Parts};
use cannery_protocol::Ingress;
use cannery_storage::{self as storage, About, Checkpoint, Contents, Hash, decode, encode};
use cannery_subnet::{Block, Effort, Event, Observer, Runtime, State};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::genesis::{Genesis, Keys};

/// A clone is a fork.
#[derive(Clone)]
pub struct Node {
    pub genesis: Arc<Genesis>,
    pub keys: Arc<Keys>,
    pub engine: Engine,
    pub state: State,
    /// Calls for the next block.
    pub pool: Vec<Ingress>,
}

#[derive(Serialize, Deserialize)]
struct StateFile<'a> {
    genesis: Arc<Genesis>,
    pool: Vec<Ingress>,
    /// Encoded apart, since it takes the genesis to read it.
    #[serde(with = "serde_bytes")]
    state: &'a [u8],
}

/// An entry of the block log.
#[derive(Serialize, Deserialize)]
pub struct Record {
    engine: u32,
    pub block: Block,
    outcome: Hash,
}

impl Node {
    pub fn new(genesis: Genesis, engine: Engine) -> Result<Self, Error> {
        let (spec, keys) = genesis.unfold()?;
        let state = State::new(spec, genesis.time);
        Ok(Self { genesis: Arc::new(genesis), keys, engine, state, pool: Vec::new() })
    }

    pub fn pack(&self) -> Contents {
        let Self { genesis, state, pool, .. } = self;
        let file =
            StateFile { genesis: genesis.clone(), pool: pool.clone(), state: &encode(state) };
        Contents {
            about: self.about(),
            state: encode(&file),
            memories: state.memories().map(|(_, memory)| memory.clone()).collect(),
            modules: state.modules().map(|it| (Hash(it.hash), it.bytes.clone())).collect(),
        }
    }

    /// Modules are validated and compiled here like any others, whoever made the checkpoint.
    pub fn unpack(checkpoint: &Checkpoint, engine: &Engine) -> storage::Result<Self> {
        let Contents { state, memories, modules, .. } = checkpoint.load()?;
        let path = &checkpoint.state_path();
        let damaged =
            |problem: String| storage::Error::damaged(path, problem.trim_end_matches('.'));
        let StateFile { genesis, pool, state } = decode(&state, path)?;
        let (spec, keys) = genesis.unfold().map_err(|error| damaged(error.to_string()))?;
        let load = |(_, bytes)| engine.load(bytes).map_err(|error| damaged(error.to_string()));
        let modules = modules.into_iter().map(load).collect::<Result<_, _>>()?;
        let state = State::restore(spec, Parts::new(memories, modules), || decode(state, path))?;

        let node = Self { genesis, keys, engine: engine.clone(), state, pool };
        match node.agrees_with(checkpoint) {
            true => Ok(node),
            false => Err(damaged("it has another hash than the one in the manifest".into())),
        }
    }

    fn about(&self) -> About {
        About {
            height: self.state.height(),
            time_ns: self.state.time().0,
            state_hash: Hash(self.state.hash()),
            engine: cannery_engine::VERSION,
        }
    }

    /// Another version's hash says nothing either way.
    pub fn agrees_with(&self, checkpoint: &Checkpoint) -> bool {
        checkpoint.about().engine != cannery_engine::VERSION || checkpoint.about() == self.about()
    }

    pub fn execute(&mut self, block: &Block, observer: &mut dyn Observer) -> Effort {
        self.state.execute(block, Runtime::new(&self.engine), observer)
    }

    pub fn execute_for_log(
        &mut self,
        block: Block,
        observer: &mut dyn Observer,
    ) -> (Record, Effort) {
        let mut digest = Digest { hasher: blake3::Hasher::new(), next: observer };
        digest.hasher.update(&self.state.spec().root_key);
        let effort = self.execute(&block, &mut digest);
        let outcome = Hash(digest.hasher.finalize().into());
        (Record { engine: cannery_engine::VERSION, block, outcome }, effort)
    }

    /// Executes a block of the log at `path` again, and checks that it comes out as it did.
    pub fn replay(&mut self, record: Record, path: &Path) -> storage::Result<()> {
        let Record { engine, block, outcome } = record;
        let height = block.height;
        let follows = height > self.state.height() && block.time >= self.state.time();
        self.pool.clear();
        if follows && self.execute_for_log(block, &mut ()).0.outcome == outcome {
            return Ok(());
        }
        let how = format!(
            "the block at height {height} came out differently under engine version {engine} (this \
             is {})",
            cannery_engine::VERSION
        );
        Err(storage::Error::Diverged { path: path.into(), how })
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
