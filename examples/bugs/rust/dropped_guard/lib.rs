//! `let _` binds nothing, so the guard is dropped on the line that takes it.

use candid::Principal;
use shared::{BALANCE, Guard, LEDGER, check_funds, pay};

#[ic_cdk::init]
fn init(ledger: Principal) {
    LEDGER.set(ledger);
}

#[ic_cdk::update]
async fn withdraw(amount: u64) -> Result<(), String> {
    let _ = Guard::take()?;
    check_funds(amount)?;
    pay(amount).await.map_err(|error| error.to_string())?;
    BALANCE.set(BALANCE.get().saturating_sub(amount));
    Ok(())
}

ic_cdk::export_candid!();
