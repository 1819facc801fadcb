//! What can go wrong with a subnet, and whether that stops it.

use std::collections::BTreeSet;
use std::fmt;
use std::mem::discriminant;
use std::time::Duration;

use cannery_protocol::MAX_INGRESS_TTL;
use serde::{Deserialize, Serialize};

use crate::config::{check_size, quorum};
use crate::crowd::Load;
use crate::error::Error;
use crate::node_set::NodeSet;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Crash {
        node: usize,
    },
    /// Every message to or from the node takes this much longer.
    Slow {
        node: usize,
        delay: Duration,
    },
    /// It never proposes.
    Silent {
        node: usize,
    },
    /// It proposes one block to half of the subnet and another to the rest. It signs every block of
    /// a round that has several, and none of a round that has one.
    TwoFaced {
        node: usize,
    },
    /// These nodes hear each other but not the rest.
    Partition {
        nodes: BTreeSet<usize>,
    },
    Load(Load),
}

impl Fault {
    fn node(&self) -> Option<usize> {
        match *self {
            Self::Crash { node }
            | Self::Slow { node, .. }
            | Self::Silent { node }
            | Self::TwoFaced { node } => Some(node),
            Self::Partition { .. } | Self::Load(_) => None,
        }
    }

    /// Whether the two are the same fault, but perhaps for its degree.
    fn is_like(&self, other: &Self) -> bool {
        match self {
            Self::Partition { .. } => self == other,
            _ => discriminant(self) == discriminant(other) && self.node() == other.node(),
        }
    }

    fn check(&self, nodes: usize) -> Result<(), Error> {
        let exists =
            |node| if node < nodes { Ok(()) } else { Err(Error::NoSuchNode { node, nodes }) };
        self.node().map_or(Ok(()), exists)?;
        match self {
            Self::Slow { delay, .. } => {
                // Any slower and its users' calls would expire on the way: that is a crash.
                let most = MAX_INGRESS_TTL.as_secs();
                Error::if_zero("a node's delay", delay.is_zero())?;
                Error::if_above("a node's delay in seconds", delay.as_secs(), most)
            }
            Self::Partition { nodes: side } => {
                side.iter().copied().try_for_each(exists)?;
                (1..nodes).contains(&side.len()).then_some(()).ok_or(Error::OneSidedPartition)
            }
            Self::Load(load) => load.check(),
            Self::Crash { .. } | Self::Silent { .. } | Self::TwoFaced { .. } => Ok(()),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Crash { node } => write!(f, "node {node} has crashed"),
            Self::Slow { node, delay } => write!(f, "node {node} is slow by {delay:?}"),
            Self::Silent { node } => write!(f, "node {node} is silent"),
            Self::TwoFaced { node } => write!(f, "node {node} is two-faced"),
            Self::Partition { nodes } => write!(f, "nodes {nodes:?} are cut off"),
            Self::Load(load) => {
                write!(f, "other people send {} updates a second", load.updates_per_second)
            }
        }
    }
}

/// The faults of one subnet. It needs no running model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Faults {
    nodes: usize,
    injected: BTreeSet<Fault>,
}

impl Faults {
    pub fn new(nodes: usize) -> Result<Self, Error> {
        check_size(nodes)?;
        Ok(Self { nodes, injected: BTreeSet::new() })
    }

    /// A load replaces the load before it, and a node's delay its earlier delay.
    pub fn inject(&mut self, fault: Fault) -> Result<(), Error> {
        fault.check(self.nodes)?;
        self.injected.retain(|it| !it.is_like(&fault));
        self.injected.insert(fault);
        Ok(())
    }

    /// The figures of a load or a delay need not be those that were injected.
    pub fn heal(&mut self, fault: &Fault) -> Result<(), Error> {
        let healed = self.injected.extract_if(.., |it| it.is_like(fault)).next();
        healed.map(drop).ok_or_else(|| Error::NotInjected(fault.clone()))
    }

    pub fn heal_all(&mut self) {
        self.injected.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fault> {
        self.injected.iter()
    }

    pub fn load(&self) -> Option<Load> {
        self.iter().find_map(|fault| if let Fault::Load(load) = fault { Some(*load) } else { None })
    }

    /// Why the subnet makes no progress, if it makes none. Delay and load never halt it.
    pub fn halted(&self) -> Option<Halt> {
        let sound = self.health().sound.len();
        let causes = self.iter().filter(|it| !matches!(it, Fault::Slow { .. } | Fault::Load(_)));
        (sound < quorum(self.nodes)).then(|| Halt {
            nodes: self.nodes,
            sound,
            needed: quorum(self.nodes),
            causes: causes.cloned().collect(),
        })
    }

    pub(crate) fn health(&self) -> Health {
        let all = NodeSet::all(self.nodes);
        let [mut down, mut silent, mut two_faced] = [NodeSet::default(); 3];
        let mut peers = vec![all; self.nodes];
        let mut delays = vec![Duration::ZERO; self.nodes];
        for fault in self.iter() {
            match fault {
                Fault::Crash { node } => _ = down.insert(*node),
                Fault::Silent { node } => _ = silent.insert(*node),
                Fault::TwoFaced { node } => _ = two_faced.insert(*node),
                Fault::Slow { node, delay } => delays[*node] = *delay,
                Fault::Partition { nodes } => {
                    let side: NodeSet = nodes.iter().copied().collect();
                    for (node, peers) in peers.iter_mut().enumerate() {
                        *peers = if side.contains(node) { *peers & side } else { *peers - side };
                    }
                }
                Fault::Load(_) => {}
            }
        }
        let malicious = silent | two_faced;
        let sound = peers.iter().map(|&group| group - down - malicious).max_by_key(|it| it.len());
        let sound = sound.expect("a subnet has a node");
        if sound.len() < quorum(self.nodes) {
            // Beyond f faults nothing is promised. The malicious nodes can now stop the subnet by
            // withholding their shares, and they do.
            down = down | malicious;
        }
        for (node, peers) in peers.iter_mut().enumerate() {
            *peers = if down.contains(node) { NodeSet::default() } else { *peers - down };
        }
        Health { down, silent, two_faced, sound, peers, delays }
    }
}

/// What the faults come to for each node.
#[derive(Clone, Serialize, Deserialize)]
pub struct Health {
    pub down: NodeSet,
    pub silent: NodeSet,
    pub two_faced: NodeSet,
    /// The largest group of honest, running nodes that hear each other.
    pub sound: NodeSet,
    /// Whom each node's messages reach, itself included.
    pub peers: Vec<NodeSet>,
    pub delays: Vec<Duration>,
}

/// Why a subnet has halted. It displays as a clause to follow "the subnet has halted:".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Halt {
    pub nodes: usize,
    pub sound: usize,
    pub needed: usize,
    pub causes: Vec<Fault>,
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nodes, sound, needed, causes } = self;
        let causes = causes.iter().map(Fault::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "it needs {needed} of its {nodes} nodes to agree, and has {sound} ({causes})")
    }
}
