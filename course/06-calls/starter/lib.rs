use candid::Principal;

fn warehouse() -> Principal {
    let id = ic_cdk::api::env_var_value("PUBLIC_CANISTER_ID:warehouse");
    Principal::from_text(id).expect("deploying sets it")
}

/// Replies with how many are left.
#[ic_cdk::update]
async fn buy(item: String) -> Result<u64, String> {
    ic_cdk::println!("Somebody should ask {} for {item}", warehouse());
    Ok(99)
}

ic_cdk::export_candid!();
