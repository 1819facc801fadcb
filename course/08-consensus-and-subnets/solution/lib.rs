use candid::Principal;
use ic_cdk::call::Call;

fn catalog() -> Principal {
    let id = ic_cdk::api::env_var_value("PUBLIC_CANISTER_ID:catalog");
    Principal::from_text(id).expect("deploying sets it")
}

#[ic_cdk::update]
async fn total(items: Vec<String>) -> u64 {
    let call = Call::bounded_wait(catalog(), "prices").with_arg(items);
    let answer = call.await;
    let prices: Vec<u64> = answer.expect("no answer").candid().expect("not prices");
    prices.iter().sum()
}

ic_cdk::export_candid!();
