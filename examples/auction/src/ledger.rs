//! As much of ICRC-1 as the auction uses.

use candid::{CandidType, Nat, Principal};
use ic_cdk::call::{Call, Error};
use serde::Deserialize;

#[derive(CandidType)]
pub struct Account {
    pub owner: Principal,
    pub subaccount: Option<Vec<u8>>,
}

#[derive(CandidType)]
pub struct Transfer {
    pub from_subaccount: Option<Vec<u8>>,
    pub to: Account,
    pub amount: Nat,
    pub created_at_time: Option<u64>,
}

#[derive(CandidType, Deserialize)]
pub enum TransferError {
    Duplicate { duplicate_of: Nat },
}

/// As an option, the error reads as `None` in the cases that are not listed.
pub type TransferResult = Result<Nat, Option<TransferError>>;

pub async fn balance_of(account: Account) -> Result<Nat, Error> {
    Ok(call("icrc1_balance_of").with_arg(account).await?.candid()?)
}

pub async fn transfer(transfer: Transfer) -> Result<TransferResult, Error> {
    Ok(call("icrc1_transfer").with_arg(transfer).await?.candid()?)
}

fn call(method: &str) -> Call<'_, '_> {
    let id = ic_cdk::api::env_var_value("PUBLIC_CANISTER_ID:ledger");
    Call::bounded_wait(Principal::from_text(id).expect("a canister's id"), method)
}
