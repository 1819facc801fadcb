use std::cell::Cell;

use candid::Principal;
use ic_cdk::call::Call;

thread_local! {
    static COINS: Cell<u64> = const { Cell::new(100) };
}

async fn pay(amount: u64) -> Result<(), String> {
    let id = ic_cdk::api::env_var_value("PUBLIC_CANISTER_ID:ledger");
    let ledger = Principal::from_text(id).expect("deploying sets it");
    let answer = Call::unbounded_wait(ledger, "pay").with_arg(amount).await;
    answer.map(drop).map_err(|error| error.to_string())
}

/// Replies with the amount that was paid.
#[ic_cdk::update]
async fn withdraw(amount: u64) -> Result<u64, String> {
    if amount > COINS.get() {
        return Err("There is not that much in the vault.".to_string());
    }
    // Before the await, so that the next withdrawal sees it.
    COINS.set(COINS.get() - amount);
    if let Err(reason) = pay(amount).await {
        COINS.set(COINS.get() + amount);
        return Err(reason);
    }
    Ok(amount)
}

#[ic_cdk::query]
fn balance() -> u64 {
    COINS.get()
}

ic_cdk::export_candid!();
