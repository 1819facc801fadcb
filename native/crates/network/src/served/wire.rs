//! What the sequencer and a replica say to each other.

use std::io::{self, Read};
use std::sync::Arc;

use cannery_protocol::{Ingress, Time, encoding};
use cannery_storage::Hash;
use cannery_subnet::{Block, Effort, Outcall, Slice};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::frames::Frame;
use crate::Genesis;

/// From the sequencer.
#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    Execute(Box<Assignment>),
    /// The states up to this height are certified, and this replica has them right.
    Publish(u64),
    /// As of the certified `height`. It answers the replica's questions up to the one `asked`.
    Outlook {
        outlook: Outlook,
        asked: u64,
        height: u64,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub block: Block,
    /// When each of its ingress messages reached the subnet.
    pub submitted_at: Vec<Time>,
    /// There are other replicas, whose states this one's must be compared with.
    pub is_compared: bool,
    /// There is nothing to wait for: no other replica, and no model.
    pub is_certified: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    /// Why this subnet makes no blocks.
    pub halted: Option<String>,
    /// Why no call that is open anywhere can end.
    pub stuck: Option<String>,
    pub is_paused: bool,
}

/// From a replica.
#[derive(Serialize, Deserialize)]
pub enum Note {
    /// Its first, with all of its streams, and the calls that its checkpoint had in hand.
    Hello {
        genesis: Genesis,
        report: Report,
        pool: Vec<Ingress>,
    },
    /// The block is on its disk.
    Executed(Report),
    Submit(Ingress),
    /// Someone is looking, and the subnet's clock has stood still.
    Wake,
    /// Whether the outlook still holds.
    Ask(u64),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub height: u64,
    pub time: Time,
    pub hash: Option<Hash>,
    pub effort: Effort,
    pub has_messages: bool,
    pub has_timeouts: bool,
    pub is_migrating: bool,
    pub next_appointment: Option<Time>,
    pub slices: Vec<Slice>,
    /// Those made in this block, or in a first report, all that wait.
    pub outcalls: Vec<Arc<Outcall>>,
}

pub fn pack(message: &impl Serialize) -> Vec<u8> {
    Frame { id: 0, code: 0, payload: encoding::encode(message) }.to_bytes()
}

pub fn read<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<T> {
    encoding::decode(&Frame::read(stream)?.payload).map_err(io::Error::other)
}
