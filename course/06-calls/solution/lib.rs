use candid::Principal;
use ic_cdk::call::Call;

fn warehouse() -> Principal {
    let id = ic_cdk::api::env_var_value("PUBLIC_CANISTER_ID:warehouse");
    Principal::from_text(id).expect("deploying sets it")
}

/// Replies with how many are left.
#[ic_cdk::update]
async fn buy(item: String) -> Result<u64, String> {
    let answer = Call::bounded_wait(warehouse(), "take").with_arg(item).await;
    let reply = answer.map_err(|error| error.to_string())?;
    reply.candid().map_err(|error| error.to_string())
}

ic_cdk::export_candid!();
