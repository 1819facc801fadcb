//! A canister's cycles, and the resources that they must pay for.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Cycles, ErrorCode, Fees, Principal, Reject};

const DAY: u64 = 86_400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub balance: Cycles,
    /// Set aside for rent; it can be spent on nothing else.
    pub reserved: Cycles,
    pub reserved_limit: Cycles,
    pub freezing_seconds: u64,
    pub compute_allocation: u64,
    pub memory_allocation: u64,
    pub memory_bytes: u64,
    pub message_bytes: u64,
}

/// Why cycles could not be reserved, with the number that was missing.
#[derive(Clone, Copy, Debug)]
pub enum ReservationError {
    OverLimit { limit: Cycles, excess: Cycles },
    Short(Cycles),
}

impl Account {
    /// The memory that is paid for, and that counts against the subnet's capacity.
    pub fn allocated_bytes(&self) -> u64 {
        self.memory_bytes.max(self.memory_allocation)
    }

    /// A day's rent for memory, and for the compute allocation.
    pub fn daily_rent(&self, fees: &Fees) -> [Cycles; 2] {
        let mut memory = fees.storage(self.allocated_bytes(), DAY);
        memory += fees.storage(self.message_bytes, DAY);
        if self.allocated_bytes() > 0 {
            memory += fees.existence(DAY);
        }
        [memory, fees.compute(self.compute_allocation, DAY)]
    }

    pub fn idle_burn_per_day(&self, fees: &Fees) -> Cycles {
        self.daily_rent(fees).into_iter().sum()
    }

    /// The share of a daily amount that falls on `seconds`.
    pub fn prorate(daily: Cycles, seconds: u64) -> Cycles {
        Cycles((daily * seconds).0 / u128::from(DAY))
    }

    /// How long the balances cover the rent, if there is any.
    pub fn seconds_solvent(&self, fees: &Fees) -> Option<u64> {
        let seconds = ((self.balance + self.reserved) * DAY).0;
        seconds.checked_div(self.idle_burn_per_day(fees).0)?.try_into().ok()
    }

    pub fn freezing_threshold(&self, fees: &Fees) -> Cycles {
        Self::prorate(self.idle_burn_per_day(fees), self.freezing_seconds) - self.reserved
    }

    /// What can be spent without freezing.
    pub fn liquid(&self, fees: &Fees) -> Cycles {
        self.balance - self.freezing_threshold(fees)
    }

    /// How many more cycles it would take to spend `amount` without freezing, if any.
    pub fn shortfall(&self, amount: Cycles, fees: &Fees) -> Option<Cycles> {
        let missing = self.freezing_threshold(fees) + amount - self.balance;
        (missing > Cycles::ZERO).then_some(missing)
    }

    /// Moves `amount` from the balance to the reserve.
    pub fn reserve(&mut self, amount: Cycles) -> Result<(), ReservationError> {
        if amount > Cycles::ZERO && self.reserved + amount > self.reserved_limit {
            let excess = self.reserved + amount - self.reserved_limit;
            return Err(ReservationError::OverLimit { limit: self.reserved_limit, excess });
        }
        if amount > self.balance {
            return Err(ReservationError::Short(amount - self.balance));
        }
        self.reserved += self.balance.take(amount);
        Ok(())
    }
}

/// A canister cannot pay without freezing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfCycles {
    pub canister: Principal,
    /// Told only to controllers.
    pub shortfall: Option<Cycles>,
}

impl fmt::Display for OutOfCycles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Canister {} is out of cycles", self.canister)?;
        match self.shortfall {
            Some(cycles) => {
                write!(f, ": please top up the canister with at least {cycles} additional cycles")
            }
            None => Ok(()),
        }
    }
}

impl From<OutOfCycles> for Reject {
    fn from(error: OutOfCycles) -> Self {
        ErrorCode::CanisterOutOfCycles.reject(error.to_string())
    }
}
