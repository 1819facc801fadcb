//! Indexes over the canisters, so that a round costs what its work costs, however many exist.

use cannery_protocol::{Principal, SubnetSpec, Time};
use imbl::OrdSet;
use serde::{Deserialize, Serialize};

use crate::canister::{Canister, Status};

/// What the agenda says of one canister. The default is to say nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<Time>", into = "Option<Time>")]
pub struct Listing {
    ready: bool,
    heartbeat: bool,
    can_stop: bool,
    timer: Option<Time>,
    timeout: Option<Time>,
    /// The one part that does not follow from the canister, and so the one that is stored.
    rent_check: Option<Time>,
    usage: Usage,
}

impl From<Listing> for Option<Time> {
    fn from(listing: Listing) -> Self {
        listing.rent_check
    }
}

impl From<Option<Time>> for Listing {
    fn from(rent_check: Option<Time>) -> Self {
        Self { rent_check, ..Self::default() }
    }
}

/// Shares of the subnet's capacity.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub memory_bytes: u64,
    pub guaranteed_bytes: u64,
    pub best_effort_bytes: u64,
    pub callbacks: u64,
    pub compute: u64,
}

#[derive(Clone, Default)]
pub struct Agenda {
    /// Has an input, a hook that is due, or an execution under way.
    pub ready: OrdSet<Principal>,
    pub heartbeats: OrdSet<Principal>,
    /// Stopping, with no call left open.
    pub can_stop: OrdSet<Principal>,
    pub timers: Calendar,
    /// Of bounded waits and of requests to stop.
    pub timeouts: Calendar,
    /// When to look whether a canister can still pay its rent.
    pub rent_checks: Calendar,
    pub usage: Usage,
}

#[derive(Clone, Default)]
pub struct Calendar(OrdSet<(Time, Principal)>);

impl Calendar {
    pub fn first(&self) -> Option<Time> {
        self.0.get_min().map(|(time, _)| *time)
    }

    pub fn due(&self, now: Time) -> Vec<Principal> {
        if self.first().is_none_or(|first| first > now) {
            return Vec::new();
        }
        self.0.iter().take_while(|(time, _)| *time <= now).map(|(_, id)| *id).collect()
    }

    fn reschedule(&mut self, id: Principal, old: Option<Time>, new: Option<Time>) {
        if old != new {
            old.map(|time| self.0.remove(&(time, id)));
            new.map(|time| self.0.insert((time, id)));
        }
    }
}

impl Agenda {
    /// Follows a change to a canister.
    pub fn list(&mut self, canister: &mut Canister, spec: &SubnetSpec, rent_collected_at: Time) {
        canister.refresh();
        let stop_timeout = match &canister.status {
            Status::Stopping(requests) => requests.first().map(|request| request.timeout),
            _ => None,
        };
        let call_timeout = canister.calls.next_timeout().map(|(time, _)| time);
        let listing = Listing {
            ready: canister.has_work(spec),
            heartbeat: canister.has_heartbeat(spec),
            can_stop: matches!(canister.status, Status::Stopping(_))
                && canister.calls.contexts.is_empty()
                && !canister.is_busy(),
            timer: canister.armed_timer(spec),
            timeout: stop_timeout.into_iter().chain(call_timeout).min(),
            rent_check: rent_check(canister, spec, rent_collected_at),
            usage: Usage {
                memory_bytes: canister.account.allocated_bytes(),
                guaranteed_bytes: canister.calls.guaranteed_bytes(),
                best_effort_bytes: canister.inputs.best_effort_bytes(),
                callbacks: canister.calls.callbacks(),
                compute: canister.account.compute_allocation,
            },
        };
        self.replace(canister.id, std::mem::replace(&mut canister.listing, listing), listing);
    }

    /// Takes up a canister that was read from a checkpoint.
    pub fn relist(&mut self, canister: &mut Canister, spec: &SubnetSpec, rent_collected_at: Time) {
        self.replace(canister.id, Listing::default(), canister.listing);
        self.list(canister, spec, rent_collected_at);
    }

    pub fn unlist(&mut self, canister: &Canister) {
        self.replace(canister.id, canister.listing, Listing::default());
    }

    fn replace(&mut self, id: Principal, old: Listing, new: Listing) {
        for (set, was_in, is_in) in [
            (&mut self.ready, old.ready, new.ready),
            (&mut self.heartbeats, old.heartbeat, new.heartbeat),
            (&mut self.can_stop, old.can_stop, new.can_stop),
        ] {
            match (was_in, is_in) {
                (false, true) => set.insert(id),
                (true, false) => set.remove(&id),
                _ => None,
            };
        }
        self.timers.reschedule(id, old.timer, new.timer);
        self.timeouts.reschedule(id, old.timeout, new.timeout);
        self.rent_checks.reschedule(id, old.rent_check, new.rent_check);

        let (total, old, new) = (&mut self.usage, old.usage, new.usage);
        total.memory_bytes = total.memory_bytes - old.memory_bytes + new.memory_bytes;
        total.guaranteed_bytes =
            total.guaranteed_bytes - old.guaranteed_bytes + new.guaranteed_bytes;
        total.best_effort_bytes =
            total.best_effort_bytes - old.best_effort_bytes + new.best_effort_bytes;
        total.callbacks = total.callbacks - old.callbacks + new.callbacks;
        total.compute = total.compute - old.compute + new.compute;
    }
}

/// Every fee brings insolvency a little nearer. Checking halfway there leaves the entry good for
/// a great many of them.
fn rent_check(canister: &Canister, spec: &SubnetSpec, collected_at: Time) -> Option<Time> {
    if canister.is_busy() {
        return None;
    }
    let solvent_until = canister.solvent_until(&spec.fees)?.max(Time(collected_at.0 + 1));
    let halfway = Time(solvent_until.0 - (solvent_until.0 - collected_at.0) / 2);
    let still_good = |check: &Time| collected_at < *check && *check <= solvent_until;
    Some(canister.listing.rent_check.filter(still_good).unwrap_or(halfway))
}
