//! Decides what goes into a subnet's blocks, and under mainnet timing, when. Both hosts use it.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use cannery_consensus::{self as consensus, Consensus, Faults, Item, ItemKind, Output};
use cannery_protocol::{Ingress, Time};
use cannery_subnet::{Block, Effort, Fetched, MAX_CROWD, Move, Slice, read_crowd};
use serde::{Deserialize, Serialize};

use crate::{Error, Genesis};

/// The least by which a block's time follows that of the one before.
pub const NANOSECOND: Duration = Duration::from_nanos(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Mainnet's rounds and ordering, without its waits.
    #[default]
    Instant,
    Mainnet,
}

/// Something that is wrong with one subnet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Its stream to that subnet stands still.
    Stall { to: usize },
    /// That many canisters of other people's want a core in every round.
    Crowd { canisters: u32 },
    #[serde(untagged)]
    Nodes(consensus::Fault),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Orderer {
    node_faults: Faults,
    stalled: BTreeSet<usize>,
    #[serde(deserialize_with = "read_crowd")]
    crowd: u32,
    /// Certified slices of the stalled streams.
    held: Vec<Slice>,
    waiting: VecDeque<(Ticket, Input)>,
    /// The outcalls that those answer.
    fetched: BTreeSet<u64>,
    issued: u64,
    migrate: Option<Move>,
    model: Option<Box<Model>>,
}

/// Stands for an input until it is in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ticket {
    number: u64,
    pub submitted_at: Time,
}

#[derive(Clone, Serialize, Deserialize)]
enum Input {
    Ingress(Ingress),
    Slice(Slice),
    Fetched(Fetched),
}

#[derive(Clone, Serialize, Deserialize)]
struct Model {
    consensus: Consensus,
    /// The model counts only the blocks that it makes. This is the last of those.
    finalized: u64,
    /// Heights that were skipped since then.
    skipped: u64,
    /// By the model's height.
    uncertified: VecDeque<(u64, Certified)>,
}

/// A block, and a ticket for each of its ingress messages.
pub struct Batch {
    pub block: Block,
    pub tickets: Vec<Ticket>,
}

/// The state at this height, and all before it, may be shown, and these slices passed on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Certified {
    pub height: u64,
    pub slices: Vec<Slice>,
}

pub enum Step {
    /// The host must execute it, and say so, before it runs on.
    Finalized(Batch),
    Certified(Certified),
}

impl Orderer {
    pub fn new(genesis: &Genesis, subnet: usize, timing: Timing, now: Time) -> Self {
        let nodes = genesis.subnets[subnet].nodes as usize;
        let model = (timing == Timing::Mainnet).then(|| {
            let consensus = Consensus::new(genesis.consensus(subnet), now);
            let consensus = consensus.expect("the genesis has been checked");
            Box::new(Model { consensus, finalized: 0, skipped: 0, uncertified: VecDeque::new() })
        });
        Self {
            node_faults: Faults::new(nodes).expect("the genesis has been checked"),
            stalled: BTreeSet::new(),
            crowd: 0,
            held: Vec::new(),
            waiting: VecDeque::new(),
            fetched: BTreeSet::new(),
            issued: 0,
            migrate: None,
            model,
        }
    }

    pub fn submit(&mut self, ingress: Ingress, now: Time) -> Ticket {
        self.add(ItemKind::Ingress, ingress.envelope_bytes, Input::Ingress(ingress), now)
    }

    pub fn offer(&mut self, slice: Slice, now: Time) {
        self.add(ItemKind::Stream, slice.bytes(), Input::Slice(slice), now);
    }

    pub fn deliver(&mut self, fetched: Fetched, now: Time) {
        self.fetched.insert(fetched.id);
        self.add(ItemKind::Stream, fetched.bytes(), Input::Fetched(fetched), now);
    }

    /// Whether an outcall's responses are waiting for a block.
    pub fn has_fetched(&self, outcall: u64) -> bool {
        self.fetched.contains(&outcall)
    }

    fn add(&mut self, kind: ItemKind, bytes: u64, input: Input, now: Time) -> Ticket {
        self.issued += 1;
        if let Some(model) = &mut self.model {
            model.consensus.submit(now, Item { id: self.issued, bytes, kind });
        }
        let ticket = Ticket { number: self.issued, submitted_at: now };
        self.waiting.push_back((ticket, input));
        ticket
    }

    pub fn order_move(&mut self, order: Move) {
        self.migrate = Some(order);
    }

    pub fn has_move(&self) -> bool {
        self.migrate.is_some()
    }

    /// The users' calls that are in no block yet.
    pub fn pool(&self) -> impl Iterator<Item = &Ingress> {
        self.waiting.iter().filter_map(|(_, input)| match input {
            Input::Ingress(ingress) => Some(ingress),
            Input::Slice(_) | Input::Fetched(_) => None,
        })
    }

    /// Whether something awaits a block, or a slice awaits its certificate.
    pub fn has_work(&self) -> bool {
        let mut uncertified = self.model.iter().flat_map(|model| &model.uncertified);
        !self.waiting.is_empty() || self.has_move() || uncertified.any(|it| !it.1.slices.is_empty())
    }

    /// A block of all that is waiting, with no regard to the model.
    pub fn take_all(&mut self, tip: (u64, Time), time: Time) -> Batch {
        let mut batch = self.begin(Block::after(tip, time));
        self.waiting.drain(..).for_each(|(ticket, input)| batch.add(ticket, input));
        self.fetched.clear();
        batch
    }

    fn begin(&mut self, block: Block) -> Batch {
        let block = Block { migrate: self.migrate.take(), crowd: self.crowd, ..block };
        Batch { block, tickets: Vec::new() }
    }

    /// Follows the execution of the last block. With no model, it is certified at once.
    pub fn executed(&mut self, effort: Effort, result: Certified) -> Option<Certified> {
        let Some(model) = &mut self.model else { return Some(self.certify(result)) };
        model.consensus.executed(model.finalized, effort.instructions);
        model.uncertified.push_back((model.finalized, result));
        None
    }

    fn certify(&mut self, mut result: Certified) -> Certified {
        self.held.extend(result.slices.extract_if(.., |slice| self.stalled.contains(&slice.to)));
        result
    }
}

/// What there is only under mainnet timing.
impl Orderer {
    pub fn model(&self) -> Option<&Consensus> {
        self.model.as_ref().map(|model| &model.consensus)
    }

    /// Runs the model to its next result, or else to the limit. `clock` gives a block's time from
    /// the model's.
    pub fn run_until(
        &mut self,
        limit: Time,
        (height, last): (u64, Time),
        clock: impl Fn(Time) -> Time,
    ) -> Option<Step> {
        let model = self.model.as_mut()?;
        loop {
            match model.consensus.run_until(limit)? {
                Output::Certified { height, .. } => {
                    if let Some((_, result)) = model.uncertified.pop_front_if(|it| it.0 <= height) {
                        return Some(Step::Certified(self.certify(result)));
                    }
                }
                Output::Finalized { height: finalized, time, items, .. } => {
                    model.finalized = finalized;
                    let height = height + 1 + std::mem::take(&mut model.skipped);
                    let time = clock(time).max(last + NANOSECOND);
                    let mut batch = self.begin(Block { height, ..Block::after((0, time), time) });
                    for item in items {
                        let place = self.waiting.partition_point(|it| it.0.number < item.id);
                        let (ticket, input) =
                            self.waiting.remove(place).expect("it comes out once");
                        batch.add(ticket, input);
                    }
                    batch.block.fetched.iter().for_each(|it| _ = self.fetched.remove(&it.id));
                    return Some(Step::Finalized(batch));
                }
            }
        }
    }

    /// Whether the model has nothing to do but make empty blocks.
    pub fn is_idle(&self) -> bool {
        !self.has_work() && self.model().is_none_or(Consensus::is_idle)
    }

    /// Jumps over the time in which an idle model would only make empty blocks.
    pub fn skip_to(&mut self, time: Time) {
        if let Some(model) = &mut self.model {
            model.skipped += model.consensus.skip_to(time).unwrap_or(0);
        }
    }

    /// An empty block that stands for all that an idle subnet has skipped, and so needs no model.
    pub fn catch_up(&mut self, (height, _): (u64, Time), time: Time) -> Batch {
        let skipped = self.model.as_mut().map_or(0, |model| std::mem::take(&mut model.skipped));
        self.begin(Block { height: height + skipped.max(1), ..Block::after((0, time), time) })
    }

    /// Follows the execution of such a block.
    pub fn caught_up(&mut self, result: Certified) -> Certified {
        self.model.iter_mut().for_each(|model| model.uncertified.clear());
        self.certify(result)
    }
}

impl Orderer {
    pub fn faults(&self) -> Vec<Fault> {
        let stalls = self.stalled.iter().map(|&to| Fault::Stall { to });
        let crowd = (self.crowd > 0).then_some(Fault::Crowd { canisters: self.crowd });
        self.node_faults.iter().cloned().map(Fault::Nodes).chain(stalls).chain(crowd).collect()
    }

    pub fn is_sound(&self) -> bool {
        self.stalled.is_empty() && self.crowd == 0 && self.node_faults.iter().next().is_none()
    }

    /// A model must have been run up to now.
    pub fn inject(&mut self, fault: Fault, subnet: usize, genesis: &Genesis) -> Result<(), Error> {
        let refuse = |why: String| {
            Error::Misuse(format!(
                "Subnet {} cannot have that fault: {why}.",
                genesis.label(subnet)
            ))
        };
        match fault {
            Fault::Stall { to } if to == subnet || to >= genesis.subnets.len() => {
                return Err(refuse("a stream goes to another subnet of the network".into()));
            }
            Fault::Stall { to } => _ = self.stalled.insert(to),
            Fault::Crowd { canisters: canisters @ 1..=MAX_CROWD } => self.crowd = canisters,
            Fault::Crowd { canisters } => {
                return Err(refuse(format!(
                    "a crowd is 1 to {MAX_CROWD} canisters, not {canisters}"
                )));
            }
            Fault::Nodes(fault) => {
                self.node_faults
                    .inject(fault.clone())
                    .map_err(|error| refuse(error.to_string()))?;
                let in_model = self.model.as_mut().map(|model| model.consensus.inject(fault));
                in_model.transpose().expect("it has the same faults");
            }
        }
        Ok(())
    }

    /// Heals one fault, if it is there, or all. Returns the slices that it held back.
    pub fn heal(&mut self, fault: Option<&Fault>) -> Vec<Slice> {
        for fault in fault.map_or_else(|| self.faults(), |fault| vec![fault.clone()]) {
            match fault {
                Fault::Stall { to } => _ = self.stalled.remove(&to),
                Fault::Crowd { .. } => self.crowd = 0,
                Fault::Nodes(fault) => {
                    let _was_there = self.node_faults.heal(&fault);
                    self.model.iter_mut().for_each(|model| _ = model.consensus.heal(&fault));
                }
            }
        }
        self.held.extract_if(.., |slice| !self.stalled.contains(&slice.to)).collect()
    }

    pub fn is_halted(&self) -> bool {
        !self.is_sound() && self.node_faults.halted().is_some()
    }

    /// Why it makes no blocks, as a sentence.
    pub fn halt(&self, subnet: usize, genesis: &Genesis) -> Option<String> {
        let halt = self.is_halted().then(|| self.node_faults.halted())??;
        Some(format!("Subnet {} has halted: {halt}.", genesis.label(subnet)))
    }

    /// What keeps messages from getting on here, if any are waiting.
    pub fn obstacle(&self, subnet: usize, has_messages: bool, genesis: &Genesis) -> Option<String> {
        let halt = self.halt(subnet, genesis).filter(|_| has_messages || !self.is_idle());
        halt.or_else(|| {
            let to = self.held.iter().find(|slice| !slice.is_empty())?.to;
            let [from, to] = [subnet, to].map(|it| genesis.label(it));
            Some(format!("The stream from subnet {from} to subnet {to} is stalled."))
        })
    }
}

impl Batch {
    fn add(&mut self, ticket: Ticket, input: Input) {
        match input {
            Input::Ingress(ingress) => {
                self.block.ingress.push(ingress);
                self.tickets.push(ticket);
            }
            Input::Slice(slice) => {
                self.block.time = self.block.time.max(slice.time + NANOSECOND);
                self.block.slices.push(slice);
            }
            Input::Fetched(fetched) => self.block.fetched.push(fetched),
        }
    }
}
