//! The routing table: which subnet hosts which id, as this one knows it.

use cannery_protocol::{CanisterRange, MANAGEMENT, Message, Principal, canister_index};

use crate::management::Command;
use crate::state::State;

impl State {
    /// A subnet's place in the network.
    pub fn route(&self, canister: Principal) -> Option<usize> {
        self.moved.get(&canister).copied().or_else(|| self.spec.home_of(canister))
    }

    /// Whether a canister with this id would be here now, and not on its way to or from here.
    pub fn hosts(&self, canister: Principal) -> bool {
        self.route(canister) == Some(self.spec.index) && !self.is_held(canister)
    }

    pub(crate) fn is_held(&self, canister: Principal) -> bool {
        self.migration.as_ref().is_some_and(|migration| migration.holds(canister))
    }

    /// The ids that are routed to a subnet, in order.
    pub fn ranges_of(&self, subnet: usize) -> Vec<CanisterRange> {
        let mut ranges: Vec<_> =
            self.spec.peers[subnet].ranges.iter().map(|it| it.0.clone()).collect();
        for (&canister, &host) in &self.moved {
            let index = canister_index(canister).expect("it has a route");
            match ranges.iter().position(|range| range.contains(&index)) {
                Some(place) => {
                    let (first, last) = ranges.swap_remove(place).into_inner();
                    ranges.extend((first < index).then(|| first..=index - 1));
                    ranges.extend((index < last).then(|| index + 1..=last));
                }
                None => ranges.extend((host == subnet).then_some(index..=index)),
            }
        }
        ranges.sort_by_key(|range| *range.start());
        ranges.into_iter().map(CanisterRange).collect()
    }

    /// The subnet that a message is for, and the canister by which that is decided. A call to the
    /// management canister goes to the subnet of what it is about.
    pub fn destination(&self, message: &Message) -> Option<(usize, Principal)> {
        let canister = match message {
            Message::Request(request) if request.receiver == MANAGEMENT && self.links.len() > 1 => {
                match Command::decode(&request.method, &request.arg) {
                    Ok(Command::SubnetInfo(it)) => {
                        let named = self.spec.peers.iter().position(|peer| peer.id == it.subnet_id);
                        return Some((named.unwrap_or(self.spec.index), MANAGEMENT));
                    }
                    Ok(Command::Create(_)) if let Some(subnet) = self.chosen_subnet(request) => {
                        return Some((subnet, MANAGEMENT));
                    }
                    Ok(command) if let Some(subnet) = command.key().and(self.key_holder()) => {
                        return Some((subnet, MANAGEMENT));
                    }
                    command => command.ok().and_then(|it| it.subject()).unwrap_or(MANAGEMENT),
                }
            }
            _ => message.receiver(),
        };
        match canister {
            MANAGEMENT => Some((self.spec.index, MANAGEMENT)),
            _ => Some((self.route(canister)?, canister)),
        }
    }
}
