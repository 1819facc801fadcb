//! Misuse of the model.

use std::fmt;

use crate::config::MAX_NODES;
use crate::faults::Fault;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    SubnetSize(usize),
    Zero { what: &'static str },
    TooLarge { what: &'static str, value: u64, most: u64 },
    NoSuchNode { node: usize, nodes: usize },
    OneSidedPartition,
    NotInjected(Fault),
    NotIdle,
}

impl Error {
    pub(crate) fn if_zero(what: &'static str, is_zero: bool) -> Result<(), Self> {
        if is_zero { Err(Self::Zero { what }) } else { Ok(()) }
    }

    pub(crate) fn if_above(what: &'static str, value: u64, most: u64) -> Result<(), Self> {
        if value > most { Err(Self::TooLarge { what, value, most }) } else { Ok(()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SubnetSize(nodes) => {
                write!(f, "a subnet has 1 to {MAX_NODES} nodes, not {nodes}")
            }
            Self::Zero { what } => write!(f, "{what} must be more than zero"),
            Self::TooLarge { what, value, most } => {
                write!(f, "{what} can be at most {most}, not {value}")
            }
            Self::NoSuchNode { node, nodes } => {
                write!(f, "there is no node {node}: the subnet's nodes are 0 to {}", nodes - 1)
            }
            Self::OneSidedPartition => write!(f, "a partition needs a node on each side"),
            Self::NotInjected(fault) => write!(f, "the subnet has no such fault: {fault}"),
            Self::NotIdle => write!(f, "time cannot be skipped while the subnet has work pending"),
        }
    }
}

impl std::error::Error for Error {}
