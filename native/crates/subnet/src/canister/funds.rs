//! Every change to a canister's balance that is a fee, and the debts that it repays by the round.

use std::time::Duration;

use cannery_protocol::{
    Account, Cause, Cycles, Fee, Fees, Limits, OutOfCycles, Principal, SubnetSpec, Time, Usage,
};
use serde::{Deserialize, Serialize};

use super::Canister;
use crate::call::Origin;
use crate::event::{Credit, Event};
use crate::scope::Scope;

/// Rent is not collected for less than this.
const RENT_PERIOD: Duration = Duration::from_secs(10);

/// A debt that shrinks at a fixed rate with every height, whether or not a round is run.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Debt {
    amount: u64,
    as_of: u64,
}

impl Debt {
    /// With no rate, the subnet keeps no such debt.
    pub fn at(self, height: u64, rate: Option<u64>) -> u64 {
        rate.map_or(0, |rate| self.amount.saturating_sub(rate.saturating_mul(height - self.as_of)))
    }

    pub fn add(&mut self, amount: u64, height: u64, rate: Option<u64>) {
        *self = Self { amount: self.at(height, rate).saturating_add(amount), as_of: height };
    }
}

impl Canister {
    /// Whether `cycles` can be spent without freezing. Nothing is always affordable.
    pub(crate) fn can_afford(
        &self,
        cycles: Cycles,
        asker: Principal,
        fees: &Fees,
    ) -> Result<(), OutOfCycles> {
        match self.account.shortfall(cycles + self.deferred_fees, fees) {
            Some(shortfall) if cycles > Cycles::ZERO => Err(OutOfCycles {
                canister: self.id,
                shortfall: self.settings.is_controller(asker).then_some(shortfall),
            }),
            _ => Ok(()),
        }
    }

    /// Takes a fee for a call, unless that would freeze the canister.
    pub(crate) fn pay(
        &mut self,
        fee: Fee,
        cycles: Cycles,
        origin: &Origin,
        scope: &mut Scope,
    ) -> Result<(), OutOfCycles> {
        self.can_afford(cycles, origin.caller, &scope.spec.fees)?;
        self.charge(fee, cycles, Some(origin.cause), scope);
        Ok(())
    }

    /// Takes a fee, or as much of it as there is.
    pub(crate) fn charge(
        &mut self,
        fee: Fee,
        cycles: Cycles,
        cause: Option<Cause>,
        scope: &mut Scope,
    ) {
        let cycles = self.account.balance.take(cycles);
        if cycles > Cycles::ZERO {
            self.spent[fee as usize] += cycles;
            scope.tell(|| Event::Charged { cause, canister: self.id, fee, cycles });
            if let (Some(cause), Fee::Burned | Fee::Uninstall) = (cause, fee) {
                scope.used(cause, self.id, Usage::Fixed(fee, cycles));
            }
        }
    }

    /// Pays for something whose price is known beforehand.
    pub(crate) fn buy(
        &mut self,
        usage: Usage,
        origin: &Origin,
        scope: &mut Scope,
    ) -> Result<(), OutOfCycles> {
        let (fee, cycles) = usage.price(scope.spec.tariff());
        self.pay(fee, cycles, origin, scope).map(|()| scope.used(origin.cause, self.id, usage))
    }

    pub(crate) fn credit(
        &mut self,
        credit: Credit,
        cycles: Cycles,
        cause: Cause,
        scope: &mut Scope,
    ) {
        let cycles = cycles.min(Cycles(u128::MAX) - self.account.balance);
        self.account.balance += cycles;
        scope.credited(cause, self.id, credit, cycles);
    }

    /// For a fee that was paid with cycles that had left the balance already.
    pub(crate) fn note_spent(&mut self, fee: Fee, cycles: Cycles) {
        self.spent[fee as usize] += cycles;
    }

    pub(crate) fn refund(&mut self, fee: Fee, cycles: Cycles, cause: Cause, scope: &mut Scope) {
        if cycles > Cycles::ZERO {
            self.account.balance += cycles;
            self.spent[fee as usize] -= cycles;
            scope.tell(|| Event::Refunded { cause, canister: self.id, fee, cycles });
        }
    }

    /// A paused execution has seen the balance and may spend it, so this fee waits until it ends.
    pub(crate) fn pay_for_ingress(
        &mut self,
        bytes: u64,
        origin: &Origin,
        scope: &mut Scope,
    ) -> Result<(), OutOfCycles> {
        if !self.is_busy() {
            return self.buy(Usage::Ingress { bytes }, origin, scope);
        }
        let cycles = scope.spec.fees.ingress(bytes);
        self.can_afford(cycles, origin.caller, &scope.spec.fees)?;
        scope.used(origin.cause, self.id, Usage::Ingress { bytes });
        self.deferred_fees += cycles;
        self.deferred.push((origin.cause, cycles));
        Ok(())
    }

    pub(crate) fn pay_deferred_fees(&mut self, scope: &mut Scope) {
        self.deferred_fees = Cycles::ZERO;
        for (cause, cycles) in std::mem::take(&mut self.deferred) {
            self.charge(Fee::Ingress, cycles, Some(cause), scope);
        }
    }

    pub(crate) fn owes_rent(&self, collected_at: Time) -> bool {
        collected_at.since(self.rent_paid_until) >= RENT_PERIOD && !self.is_busy()
    }

    /// Pays for all the collections since the canister was last looked at. Its rent cannot have
    /// changed in between, so an idle canister costs a round nothing.
    pub(crate) fn pay_rent(&mut self, collected_at: Time, scope: &mut Scope) {
        if !self.owes_rent(collected_at) {
            return;
        }
        let seconds = collected_at.since(self.rent_paid_until).as_secs();
        self.rent_paid_until = collected_at;
        let covered =
            self.account.seconds_solvent(&scope.spec.fees).unwrap_or(u64::MAX).min(seconds);
        let kinds = [Fee::Memory, Fee::ComputeAllocation];
        for (fee, daily) in kinds.into_iter().zip(self.account.daily_rent(&scope.spec.fees)) {
            let rent = Account::prorate(daily, covered);
            self.account.balance += self.account.reserved.take(rent);
            self.charge(fee, rent, None, scope);
        }
        if covered < seconds {
            self.forfeit_cycles(None, scope);
            self.uninstall(scope);
            (self.account.compute_allocation, self.account.memory_allocation) = (0, 0);
            self.snapshots = Default::default();
            std::sync::Arc::make_mut(&mut self.history).clear();
        }
    }

    pub(crate) fn forfeit_cycles(&mut self, cause: Option<Cause>, scope: &mut Scope) {
        self.account.balance += std::mem::take(&mut self.account.reserved);
        self.charge(Fee::Uninstall, self.account.balance, cause, scope);
    }

    /// What it has paid of a kind of fee, leaving out prepayments that may yet be refunded.
    pub(crate) fn consumed(&self, fee: Fee, spec: &SubnetSpec) -> Cycles {
        let prepaid = match fee {
            Fee::Transmission => self.calls.prepaid_for_responses(),
            Fee::Instructions => {
                let install =
                    self.installing.then(|| spec.fees.execution(spec.limits.install, false));
                let running = self.long_execution.iter().map(|long| long.prepaid());
                self.calls.prepaid_for_callbacks() + running.chain(install).sum()
            }
            _ => Cycles::ZERO,
        };
        self.spent[fee as usize] - prepaid
    }

    /// The first collection that the canister will be unable to pay comes no sooner than this.
    pub(crate) fn solvent_until(&self, fees: &Fees) -> Option<Time> {
        let seconds = self.account.seconds_solvent(fees)?;
        Some(self.rent_paid_until + Duration::from_secs(seconds).max(RENT_PERIOD))
    }

    /// Subnets' heights have nothing to do with each other, so debts are counted afresh.
    pub(crate) fn carry_debts(&mut self, from_height: u64, as_of: u64, limits: &Limits) {
        for (debt, rate) in [
            (&mut self.heap_debt, limits.heap_delta_bytes_rate),
            (&mut self.install_debt, limits.install_rate),
        ] {
            *debt = Debt { amount: debt.at(from_height, rate), as_of };
        }
    }

    pub(crate) fn add_heap_delta(&mut self, bytes: u64, scope: &mut Scope) {
        self.heap_debt.add(bytes, scope.height, scope.spec.limits.heap_delta_bytes_rate);
        scope.heap_delta += bytes;
    }

    /// The debt and the limit, if the canister has written so much that it must sit out.
    pub(crate) fn heap_debt_over_limit(&self, scope: &Scope) -> Option<(u64, u64)> {
        let limit = scope.spec.limits.heap_delta_bytes_rate?;
        let debt = self.heap_debt.at(scope.height, Some(limit));
        (debt >= limit).then_some((debt, limit))
    }
}
