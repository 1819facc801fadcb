//! One subnet as a host holds it, and the forms in which it and its blocks are stored.

use std::path::Path;
use std::sync::Arc;

use cannery_engine::{Engine, Parts};
use cannery_protocol::encoding::encode;
use cannery_protocol::{Blob, Ingress, SubnetSpec};
use cannery_storage::{self as storage, About, Checkpoint, Contents, Hash, decode};
use cannery_subnet::{Block, Effort, Event, Mainnet, Observer, Policy, Runtime, State};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::genesis::{Genesis, Topology};

/// A clone is a fork.
#[derive(Clone)]
pub struct Node {
    pub topology: Arc<Topology>,
    pub engine: Engine,
    pub state: State,
    /// What the host had in hand, put here for a checkpoint: the calls that were in no block yet
    /// and, in the first node, all that lies between the subnets.
    pub pool: Vec<Ingress>,
    pub conductor: Blob,
}

#[derive(Serialize, Deserialize)]
struct StateFile<'a> {
    genesis: Genesis,
    subnet: usize,
    pool: Vec<Ingress>,
    conductor: Blob,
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
    pub fn all_of(genesis: Genesis, engine: &Engine) -> Result<Vec<Self>, Error> {
        let topology = genesis.unfold()?;
        let node = |spec: &Arc<SubnetSpec>| {
            let mut state = State::new(spec.clone(), topology.genesis.time);
            if topology.genesis.cycles_ledger {
                state.install_built_in(engine);
            }
            let (pool, conductor) = Default::default();
            Self { topology: topology.clone(), engine: engine.clone(), state, pool, conductor }
        };
        Ok(topology.specs.iter().map(node).collect())
    }

    /// Refuses nodes that are not the subnets of one network, each in its place.
    pub fn check_complete<'a>(
        nodes: impl ExactSizeIterator<Item = &'a Self> + Clone,
        path: &Path,
    ) -> storage::Result<()> {
        let genesis = &nodes.clone().next().expect("there is a first").topology.genesis;
        let fits = |(index, node): (usize, &Self)| {
            node.topology.genesis == *genesis && node.state.spec().index == index
        };
        match (nodes.len(), genesis.subnets.len()) {
            (found, wanted) if found != wanted => {
                Err(storage::Error::damaged(path, format!("it has {found} of {wanted} subnets")))
            }
            _ if nodes.enumerate().all(fits) => Ok(()),
            _ => Err(storage::Error::damaged(path, "its subnets do not belong together")),
        }
    }

    pub fn pack(&self) -> Contents {
        let Self { topology, state, pool, conductor, .. } = self;
        let file = StateFile {
            genesis: topology.genesis.clone(),
            subnet: state.spec().index,
            pool: pool.clone(),
            conductor: conductor.clone(),
            state: &encode(state),
        };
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
        let StateFile { genesis, subnet, pool, conductor, state } = decode(&state, path)?;
        let topology = genesis.unfold().map_err(|error| damaged(error.to_string()))?;
        let spec =
            topology.specs.get(subnet).ok_or_else(|| damaged("it is of no subnet".into()))?.clone();
        let load = |(_, bytes)| engine.load(bytes).map_err(|error| damaged(error.to_string()));
        let modules = modules.into_iter().map(load).collect::<Result<_, _>>()?;
        let state = State::restore(spec, Parts::new(memories, modules), || decode(state, path))?;

        let node = Self { topology, engine: engine.clone(), state, pool, conductor };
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

    pub fn execute(
        &mut self,
        block: &Block,
        policy: &dyn Policy,
        observer: &mut dyn Observer,
    ) -> Effort {
        self.pool.clear();
        self.state.execute(block, Runtime { policy, ..Runtime::new(&self.engine) }, observer)
    }

    pub fn execute_for_log(
        &mut self,
        block: Block,
        observer: &mut dyn Observer,
    ) -> (Record, Effort) {
        let mut digest = Digest { hasher: blake3::Hasher::new(), next: observer };
        digest.hasher.update(&self.state.spec().root_key);
        let effort = self.execute(&block, &Mainnet, &mut digest);
        let outcome = Hash(digest.hasher.finalize().into());
        (Record { engine: cannery_engine::VERSION, block, outcome }, effort)
    }

    /// Executes a block of the log at `path` again, and checks that it comes out as it did.
    pub fn replay(
        &mut self,
        record: Record,
        path: &Path,
        observer: &mut dyn Observer,
    ) -> storage::Result<()> {
        let Record { engine, block, outcome } = record;
        let height = block.height;
        let follows = height > self.state.height() && block.time >= self.state.time();
        if follows && self.execute_for_log(block, observer).0.outcome == outcome {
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
