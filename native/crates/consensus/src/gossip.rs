//! When each node comes to have an artifact.

use std::time::Duration;

use cannery_protocol::Time;
use serde::{Deserialize, Serialize};

use crate::network::Network;
use crate::node_set::NodeSet;

/// An author pushes. Anyone else advertises, is asked, and only then delivers.
const RELAY_HOPS: u32 = 3;

/// An artifact on its way through the subnet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spread {
    arrivals: Vec<Time>,
    /// What its size adds to each delivery.
    upload: Duration,
    relayed_by: NodeSet,
}

impl Spread {
    pub fn new(nodes: usize, upload: Duration) -> Self {
        Self { arrivals: vec![Time::NEVER; nodes], upload, relayed_by: NodeSet::default() }
    }

    pub fn has(&self, node: usize, now: Time) -> bool {
        self.arrivals[node] <= now
    }

    pub fn push(&mut self, author: usize, audience: NodeSet, network: &mut Network) {
        self.arrive(author, network.now, network);
        self.send(author, audience, 1, network);
    }

    /// Has the node woken when the artifact reaches it, and says whether it has.
    pub fn watch(&self, node: usize, network: &mut Network) -> bool {
        network.is_due(node, self.arrivals[node])
    }

    /// Passes the artifact on, once, as soon as the node has it.
    pub fn relay(&mut self, node: usize, network: &mut Network) {
        if self.watch(node, network) && self.relayed_by.insert(node) {
            self.send(node, NodeSet::all(network.nodes()), RELAY_HOPS, network);
        }
    }

    /// The links have changed, so whoever has the artifact should offer it again.
    pub fn reconnect(&mut self) {
        self.relayed_by = NodeSet::default();
    }

    fn send(&mut self, from: usize, audience: NodeSet, hops: u32, network: &mut Network) {
        let sent = network.now + self.upload;
        for to in (audience & network.health.peers[from]).iter() {
            if !self.has(to, sent) {
                self.arrive(to, sent + network.hop(from, to).saturating_mul(hops), network);
            }
        }
    }

    fn arrive(&mut self, node: usize, at: Time, network: &mut Network) {
        if at < self.arrivals[node] {
            self.arrivals[node] = at;
            network.wake(node, at);
        }
    }
}

/// Shares of one signature. A node has the whole once enough shares, or the whole, have reached it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signature {
    pub whole: Spread,
    pub signers: NodeSet,
    threshold: usize,
    /// A row for each node: when its first `threshold` shares arrive, in order. It is empty unless
    /// some nodes have signed and others still may.
    inboxes: Vec<Time>,
}

impl Signature {
    pub fn new(nodes: usize, threshold: usize) -> Self {
        let whole = Spread::new(nodes, Duration::ZERO);
        Self { whole, signers: NodeSet::default(), threshold, inboxes: Vec::new() }
    }

    pub fn sign(&mut self, signer: usize, network: &mut Network) {
        if !self.signers.insert(signer) {
            return;
        }
        self.inboxes.resize(network.nodes() * self.threshold, Time::NEVER);
        for to in network.health.peers[signer].iter() {
            let at = network.now + network.hop(signer, to);
            let inbox = &mut self.inboxes[to * self.threshold..][..self.threshold];
            // One step of an insertion sort, which drops the latest.
            let latest = inbox.iter_mut().fold(at, |carried, slot| {
                let later = carried.max(*slot);
                *slot = carried.min(*slot);
                later
            });
            if at < latest {
                self.whole.arrive(to, inbox[self.threshold - 1], network);
            }
        }
        if self.signers.len() == network.nodes() {
            self.inboxes = Vec::new();
        }
    }

    /// The links have changed, so every signer sends its share again.
    pub fn reconnect(&mut self, network: &mut Network) {
        self.whole.reconnect();
        self.inboxes.clear();
        for signer in std::mem::take(&mut self.signers).iter() {
            self.sign(signer, network);
        }
    }
}
