//! One call to the management canister, and the checks and charges that its methods share.

use std::sync::Arc;

use candid::Nat;
use cannery_engine::{Engine, Error, Room};
use cannery_protocol::{Cycles, ErrorCode, Principal, Reject, Usage};
use ic_management_canister_types::{
    ChangeDetails, ChangeOrigin, FromCanisterRecord, FromUserRecord,
};

use crate::call::Call;
use crate::canister::Canister;
use crate::canister::archive::Change;
use crate::event::Credit;
use crate::scope::Scope;

pub struct Operation<'a> {
    pub call: &'a Call,
    pub engine: &'a Engine,
    pub room: Room,
    pub scope: &'a mut Scope,
    /// The effects of changing a checked-out canister. They count only if the call succeeds.
    pub draft: Scope,
    pub sender_version: Option<u64>,
    /// Attached cycles that have not been taken, and so go back.
    pub cycles: Cycles,
    pub instructions: u64,
    /// Work that is to be paid for even if the call fails.
    pub owed: Vec<Usage>,
    /// What an install took of this round. It does its own billing.
    pub installing: u64,
}

impl<'a> Operation<'a> {
    pub fn new(call: &'a Call, engine: &'a Engine, room: Room, scope: &'a mut Scope) -> Self {
        Self {
            call,
            engine,
            room,
            draft: scope.branch(),
            scope,
            sender_version: None,
            cycles: call.cycles,
            instructions: 0,
            owed: Vec::new(),
            installing: 0,
        }
    }

    pub fn caller(&self) -> Principal {
        self.call.origin.caller
    }

    pub fn require_payment(&self, fee: Cycles) -> Result<(), Reject> {
        let (method, paid) = (&self.call.method, self.cycles);
        if paid >= fee {
            return Ok(());
        }
        let text =
            format!("{method} request sent with {paid} cycles, but {fee} cycles are required.");
        Err(ErrorCode::CanisterRejectedMessage.reject(text))
    }

    pub fn mint(&mut self, canister: &mut Canister, amount: &Nat) {
        let wanted = Cycles(u128::try_from(&amount.0).unwrap_or(u128::MAX));
        self.credit(canister, Credit::Minted, wanted);
    }

    pub fn credit(&mut self, canister: &mut Canister, credit: Credit, cycles: Cycles) {
        canister.credit(credit, cycles, self.call.origin.cause, &mut self.draft);
    }

    /// Bills the canister for work, at the wasm32 rate and with no base fee.
    pub fn work(&mut self, canister: &mut Canister, instructions: u64) -> Result<(), Reject> {
        self.work_for(canister, instructions, Usage::Work { instructions })
    }

    /// The same, for work that is the last step and so is not done if the call fails.
    pub fn final_work(&mut self, canister: &mut Canister, instructions: u64) -> Result<(), Reject> {
        self.work(canister, instructions).map(|()| _ = self.owed.pop())
    }

    pub fn work_for(
        &mut self,
        canister: &mut Canister,
        instructions: u64,
        usage: Usage,
    ) -> Result<(), Reject> {
        canister.buy(usage, &self.call.origin, &mut self.draft)?;
        self.instructions += instructions;
        self.owed.push(usage);
        Ok(())
    }

    pub fn check_heap_debt(&self, canister: &Canister) -> Result<(), Reject> {
        let Some((debt, limit)) = canister.heap_debt_over_limit(self.scope) else { return Ok(()) };
        Err(ErrorCode::CanisterHeapDeltaRateLimited.reject(format!(
            "Canister {} is heap delta rate limited: current delta debit is {debt}, but limit is \
             {limit}.",
            canister.id
        )))
    }

    /// Accounts for the memory that the canister has gained since this was last called.
    pub fn settle_memory(&mut self, canister: &mut Canister) -> Result<(), Reject> {
        let before = canister.account.allocated_bytes();
        canister.refresh();
        let grown = canister.account.allocated_bytes().saturating_sub(before);
        if grown > 0 { reserve_memory(canister, grown, &mut self.room, self.scope) } else { Ok(()) }
    }

    pub fn record_change(&self, canister: &mut Canister, details: ChangeDetails) {
        record_change(canister, details, self.call, self.sender_version, self.scope);
    }
}

/// Checks that the subnet has `bytes` more, and that the canister, which now counts them, can pay.
pub fn reserve_memory(
    canister: &mut Canister,
    bytes: u64,
    room: &mut Room,
    scope: &Scope,
) -> Result<(), Reject> {
    let fees = &scope.spec.fees;
    take_room(bytes, room)?;
    if let Some(shortfall) = canister.account.shortfall(Cycles::ZERO, fees) {
        return Err(Error::CyclesForGrowth { bytes, shortfall: Some(shortfall) }.into_bare_reject());
    }
    let reserved = canister.account.reserve(fees.reservation(room.subnet_bytes - bytes, bytes));
    reserved.map_err(|error| Error::reservation(error, bytes, true).into_bare_reject())
}

pub fn take_room(bytes: u64, room: &mut Room) -> Result<(), Reject> {
    let available = room.memory_bytes;
    room.memory_bytes = available.checked_sub(bytes).ok_or_else(|| {
        ErrorCode::SubnetOversubscribed.reject(format!(
            "Canister requested {bytes} bytes of memory but only {available} bytes are available \
             in the subnet."
        ))
    })?;
    room.subnet_bytes += bytes;
    Ok(())
}

pub fn record_change(
    canister: &mut Canister,
    details: ChangeDetails,
    call: &Call,
    canister_version: Option<u64>,
    scope: &Scope,
) {
    let caller = call.origin.caller;
    let origin = match call.origin.is_user() {
        true => ChangeOrigin::FromUser(FromUserRecord { user_id: caller }),
        false => {
            ChangeOrigin::FromCanister(FromCanisterRecord { canister_id: caller, canister_version })
        }
    };
    Arc::make_mut(&mut canister.history).push(Change {
        timestamp_nanos: scope.time.0,
        canister_version: canister.version,
        origin,
        details,
    });
}
