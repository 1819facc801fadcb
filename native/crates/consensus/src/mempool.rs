//! What waits for a block, and how a block maker chooses from it.

use std::collections::{BTreeMap, BTreeSet};

use cannery_protocol::Time;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::crowd::Crowd;
use crate::delays;
use crate::network::Network;

/// Nodes have ingress from gossip already, so a proposal carries only its hashes.
const HASH_BYTES: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// The caller's name for it, which the model only hands back.
    pub id: u64,
    pub bytes: u64,
    pub kind: ItemKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ItemKind {
    /// A user's call.
    Ingress,
    /// A slice of another subnet's certified stream.
    Stream,
}

/// An item's place in line, by when it entered the subnet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Ticket {
    at: Time,
    number: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Waiting {
    item: Item,
    /// The node that gossips a call. A slice has none, as each node fetches it for itself.
    origin: Option<usize>,
}

impl Waiting {
    fn reaches(&self, maker: usize, entered: Time, network: &mut Network) -> Time {
        match self.origin {
            Some(origin) if origin != maker => {
                entered + network.upload(self.item.bytes) + network.hop(origin, maker)
            }
            _ => entered,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Payload {
    tickets: Vec<Ticket>,
    /// How many of other people's updates it holds.
    crowd: u64,
    pub wire_bytes: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mempool {
    ingress: BTreeMap<Ticket, Waiting>,
    streams: BTreeMap<Ticket, Waiting>,
    submitted: u64,
    pub crowd: Option<Crowd>,
}

impl Mempool {
    pub fn is_empty(&self) -> bool {
        self.ingress.is_empty() && self.streams.is_empty()
    }

    pub fn submit(&mut self, at: Time, item: Item, config: &Config, network: &mut Network) {
        let at = at + config.outside_hop + delays::at_rate(item.bytes, config.bytes_per_second);
        let (line, at, origin) = match item.kind {
            ItemKind::Ingress => {
                let sound = network.health.sound;
                (&mut self.ingress, at, sound.iter().nth(network.rng.index(sound.len())))
            }
            ItemKind::Stream => {
                let ahead = self.streams.last_key_value().map_or(at, |(last, _)| last.at);
                (&mut self.streams, at.max(ahead), None)
            }
        };
        line.insert(Ticket { at, number: self.submitted }, Waiting { item, origin });
        self.submitted += 1;
    }

    /// Fills a block with what has reached its maker and is in none of its ancestors.
    pub fn select(
        &mut self,
        maker: usize,
        height: u64,
        ancestors: &[&Payload],
        config: &Config,
        network: &mut Network,
    ) -> Payload {
        let now = network.now;
        let taken: BTreeSet<&Ticket> = ancestors.iter().flat_map(|it| &it.tickets).collect();
        let (crowd, bytes_each) = self.crowd.as_mut().map_or((0, 0), |crowd| {
            let taken = ancestors.iter().map(|it| it.crowd).sum();
            (crowd.waiting(now).saturating_sub(taken), crowd.load.bytes)
        });
        let mut payload = Payload::default();
        let mut room = Room { messages: config.block_messages, bytes: config.block_bytes };

        // Other people have first claim on half of the block, and afterwards get what is left.
        payload.crowd = room.take_many(crowd.min(room.holds(bytes_each) / 2), bytes_each);
        // The lines take turns to go first, so that neither can starve the other.
        let mut lines = [&self.streams, &self.ingress];
        lines.rotate_left((height % 2) as usize);
        for line in lines {
            let submitted = line.iter().take_while(|(ticket, _)| ticket.at <= now);
            for (ticket, waiting) in submitted.filter(|(ticket, _)| !taken.contains(ticket)) {
                if waiting.reaches(maker, ticket.at, network) > now {
                    continue;
                }
                let (bytes, is_ingress) =
                    (waiting.item.bytes, waiting.item.kind == ItemKind::Ingress);
                // The first item goes in whatever its size, or it could block its line for ever.
                if !room.take(u64::from(is_ingress), bytes, payload.tickets.is_empty()) {
                    break;
                }
                payload.tickets.push(*ticket);
                let wire_bytes = if is_ingress { HASH_BYTES } else { bytes };
                payload.wire_bytes = payload.wire_bytes.saturating_add(wire_bytes);
            }
        }
        payload.crowd += room.take_many(crowd - payload.crowd, bytes_each);
        payload.wire_bytes = payload.wire_bytes.saturating_add(payload.crowd * HASH_BYTES);
        payload
    }

    /// Takes out a finalised block's items, and gives the instructions of other people's work.
    pub fn remove(&mut self, payload: &Payload) -> (Vec<Item>, u64) {
        let items = payload.tickets.iter().map(|ticket| {
            let waiting = self.ingress.remove(ticket).or_else(|| self.streams.remove(ticket));
            waiting.expect("no chain holds an item twice").item
        });
        (items.collect(), self.crowd.as_mut().map_or(0, |crowd| crowd.execute(payload.crowd)))
    }
}

/// What is left of a block.
struct Room {
    messages: u64,
    bytes: u64,
}

impl Room {
    fn holds(&self, bytes_each: u64) -> u64 {
        self.messages.min(self.bytes.checked_div(bytes_each).unwrap_or(u64::MAX))
    }

    fn take_many(&mut self, wanted: u64, bytes_each: u64) -> u64 {
        let messages = wanted.min(self.holds(bytes_each));
        self.take(messages, messages * bytes_each, false);
        messages
    }

    fn take(&mut self, messages: u64, bytes: u64, may_overflow: bool) -> bool {
        let fits = messages <= self.messages && (bytes <= self.bytes || may_overflow);
        if fits {
            self.messages -= messages;
            self.bytes = self.bytes.saturating_sub(bytes);
        }
        fits
    }
}
