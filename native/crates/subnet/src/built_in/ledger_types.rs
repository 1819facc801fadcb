//! The types of `ledger.did`.

use candid::{CandidType, Deserialize, Nat};
use cannery_protocol::{Principal, RejectCode};
use ic_management_canister_types::{EnvironmentVariable, LogVisibility};
use serde_bytes::ByteBuf;

pub type Subaccount = [u8; 32];

#[derive(CandidType, Deserialize)]
pub struct Account {
    pub owner: Principal,
    pub subaccount: Option<Subaccount>,
}

#[derive(CandidType)]
pub enum Value {
    Nat(Nat),
    Text(&'static str),
}

#[derive(CandidType)]
pub struct Standard {
    pub name: &'static str,
    pub url: &'static str,
}

#[derive(CandidType, Deserialize)]
pub struct Transfer {
    pub from_subaccount: Option<Subaccount>,
    pub to: Account,
    pub amount: Nat,
    pub fee: Option<Nat>,
    pub memo: Option<ByteBuf>,
    pub created_at_time: Option<u64>,
}

#[derive(CandidType, Deserialize)]
pub struct Deposit {
    pub to: Account,
    pub memo: Option<ByteBuf>,
}

#[derive(CandidType)]
pub struct Deposited {
    pub balance: u128,
    pub block_index: u128,
}

#[derive(CandidType, Deserialize)]
pub struct Withdrawal {
    pub from_subaccount: Option<Subaccount>,
    pub to: Principal,
    pub amount: Nat,
    pub created_at_time: Option<u64>,
}

#[derive(CandidType, Deserialize)]
pub struct Creation {
    pub from_subaccount: Option<Subaccount>,
    pub amount: Nat,
    pub created_at_time: Option<u64>,
    pub creation_args: Option<CreationArgs>,
}

#[derive(CandidType, Default, Deserialize)]
pub struct CreationArgs {
    pub settings: Option<Settings>,
    pub subnet_selection: Option<Selection>,
}

/// The ledger knows no other settings, and drops them.
#[derive(CandidType, Default, Deserialize)]
pub struct Settings {
    pub controllers: Option<Vec<Principal>>,
    compute_allocation: Option<Nat>,
    memory_allocation: Option<Nat>,
    freezing_threshold: Option<Nat>,
    reserved_cycles_limit: Option<Nat>,
    wasm_memory_limit: Option<Nat>,
    wasm_memory_threshold: Option<Nat>,
    log_visibility: Option<LogVisibility>,
    environment_variables: Option<Vec<EnvironmentVariable>>,
}

#[derive(CandidType, Deserialize)]
pub enum Selection {
    Subnet { subnet: Principal },
    Filter { subnet_type: Option<String> },
}

/// The management canister's argument, with the subnet that it is to be routed to.
#[derive(CandidType)]
pub struct PlacedCreation {
    pub settings: Option<Settings>,
    pub subnet: Principal,
}

#[derive(CandidType)]
pub struct Created {
    pub block_id: u128,
    pub canister_id: Principal,
}

/// Why a debit is refused, whatever it is for.
pub enum Refusal {
    Duplicate { of: u128, canister: Option<Principal> },
    InsufficientFunds(u128),
    TooOld,
    CreatedInFuture(u64),
}

/// Each method has an error type of its own, and all have the refusals' cases.
macro_rules! errors {
    ($($Name:ident { $($own:tt)* } $(duplicate has $canister:ident)?;)*) => {$(
        #[derive(CandidType)]
        pub enum $Name {
            Duplicate { duplicate_of: u128, $($canister: Option<Principal>)? },
            InsufficientFunds { balance: u128 },
            TooOld,
            CreatedInFuture { ledger_time: u64 },
            $($own)*
        }

        impl From<Refusal> for $Name {
            fn from(refusal: Refusal) -> Self {
                match refusal {
                    Refusal::Duplicate { of, canister: _made } => {
                        Self::Duplicate { duplicate_of: of, $($canister: _made)? }
                    }
                    Refusal::InsufficientFunds(balance) => Self::InsufficientFunds { balance },
                    Refusal::TooOld => Self::TooOld,
                    Refusal::CreatedInFuture(ledger_time) => Self::CreatedInFuture { ledger_time },
                }
            }
        }
    )*};
}

errors! {
    TransferError {
        BadFee { expected_fee: u128 },
        GenericError { error_code: u128, message: String },
    };
    WithdrawalError {
        InvalidReceiver { receiver: Principal },
        FailedToWithdraw {
            fee_block: Option<u128>,
            rejection_code: RejectionCode,
            rejection_reason: String,
        },
        GenericError { error_code: u128, message: String },
    };
    CreationError {
        FailedToCreate { fee_block: Option<u128>, refund_block: Option<u128>, error: String },
    } duplicate has canister_id;
}

#[derive(CandidType)]
pub enum RejectionCode {
    SysFatal,
    SysTransient,
    DestinationInvalid,
    CanisterReject,
    CanisterError,
    Unknown,
}

impl From<RejectCode> for RejectionCode {
    fn from(code: RejectCode) -> Self {
        match code {
            RejectCode::SysFatal => Self::SysFatal,
            RejectCode::SysTransient => Self::SysTransient,
            RejectCode::DestinationInvalid => Self::DestinationInvalid,
            RejectCode::CanisterReject => Self::CanisterReject,
            RejectCode::CanisterError => Self::CanisterError,
            RejectCode::SysUnknown => Self::Unknown,
        }
    }
}
