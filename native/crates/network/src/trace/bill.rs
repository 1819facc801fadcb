//! All that one tree of calls did to canisters' balances, and what the fees were for.

use std::collections::BTreeMap;

use cannery_protocol::{Cycles, Fee, Principal, Tariff, Usage};
use cannery_subnet::{Credit, Event, Round};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Clone, Default)]
pub struct Bill {
    lines: BTreeMap<Principal, Box<Line>>,
    items: Vec<(Principal, Usage)>,
}

#[derive(Clone)]
struct Line {
    /// The last in which it paid, which says where it is.
    round: Round,
    fees: [Flow; Fee::COUNT],
    sent: Flow,
    received: Cycles,
    minted: Cycles,
}

/// Kept apart, since a subnet may see cycles come back that it did not see leave.
#[derive(Clone, Copy, Default)]
struct Flow {
    out: Cycles,
    back: Cycles,
}

/// The usage is itself JSON, in a string, because a `Value` cannot hold 128 bits.
#[derive(Serialize, Deserialize)]
struct Item {
    canister: Principal,
    usage: String,
}

impl Bill {
    pub fn has(&self, canister: Principal) -> bool {
        self.lines.contains_key(&canister)
    }

    fn line(&mut self, canister: Principal, &round: &Round) -> &mut Line {
        let (fees, sent, received, minted) = Default::default();
        let new = || Line { round, fees, sent, received, minted }.into();
        self.lines.entry(canister).or_insert_with(new)
    }

    pub fn enter(&mut self, event: &Event, round: &Round, has_room: bool) {
        match *event {
            Event::Charged { canister, fee, cycles, .. } => {
                self.line(canister, round).fees[fee as usize].out += cycles
            }
            Event::Refunded { canister, fee, cycles, .. } => {
                self.line(canister, round).fees[fee as usize].back += cycles
            }
            Event::Called { caller, cycles, .. } if cycles > Cycles::ZERO => {
                self.line(caller, round).sent.out += cycles
            }
            Event::Credited { canister, credit, cycles, .. } => {
                let line = self.line(canister, round);
                *match credit {
                    Credit::Minted => &mut line.minted,
                    Credit::Received => &mut line.received,
                    Credit::Returned => &mut line.sent.back,
                } += cycles;
            }
            Event::Used { canister, usage, .. } => {
                self.line(canister, round).round = *round;
                self.items.extend(has_room.then_some((canister, usage)));
            }
            _ => {}
        }
    }

    /// The lines by canister, and the tariffs of their subnets.
    pub fn to_json(&self) -> (Value, Value) {
        let lines = self.lines.iter().map(|(id, line)| (id.to_text(), line.to_json()));
        let rounds = self.lines.values().map(|line| line.round);
        (lines.collect(), rounds.map(|it| (it.subnet.to_string(), json!(it.tariff))).collect())
    }

    pub fn usage(&self) -> Value {
        let item = |&(canister, usage): &(Principal, Usage)| {
            json!(Item {
                canister,
                usage: serde_json::to_string(&usage).expect("it is plain data")
            })
        };
        self.items.iter().map(item).collect()
    }
}

impl Line {
    fn to_json(&self) -> Value {
        let fees = Fee::ALL.into_iter().zip(self.fees).filter(|(_, it)| it.out != it.back);
        json!({
            "subnet": self.round.subnet,
            "fees": fees.map(|(fee, flow)| (fee, flow.net())).collect::<BTreeMap<_, _>>(),
            "sent": self.sent.net(),
            "received": self.received.0.to_string(),
            "minted": self.minted.0.to_string(),
        })
    }
}

impl Flow {
    fn net(self) -> String {
        format!(
            "{}{}",
            if self.back > self.out { "-" } else { "" },
            self.out.0.abs_diff(self.back.0)
        )
    }
}

/// The fees, by canister and kind, for the `usage` of a trace under another tariff.
pub fn reprice(usage: &str, tariff: Tariff) -> serde_json::Result<Value> {
    let mut fees = BTreeMap::<Principal, BTreeMap<Fee, Cycles>>::new();
    for Item { canister, usage } in serde_json::from_str::<Vec<_>>(usage)? {
        let (fee, cycles) = serde_json::from_str::<Usage>(&usage)?.price(tariff);
        *fees.entry(canister).or_default().entry(fee).or_default() += cycles;
    }
    let lines = fees.into_iter().map(|(id, fees)| (id.to_text(), crate::description::by_fee(fees)));
    Ok(lines.collect::<Map<_, _>>().into())
}
