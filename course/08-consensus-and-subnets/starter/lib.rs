use candid::Principal;
use ic_cdk::call::Call;

fn catalog() -> Principal {
    let id = ic_cdk::api::env_var_value("PUBLIC_CANISTER_ID:catalog");
    Principal::from_text(id).expect("deploying sets it")
}

#[ic_cdk::update]
async fn total(items: Vec<String>) -> u64 {
    let mut amount = 0;
    for item in items {
        let answer = Call::bounded_wait(catalog(), "price").with_arg(item).await;
        let price: u64 = answer.expect("no answer").candid().expect("not a price");
        amount += price;
    }
    amount
}

ic_cdk::export_candid!();
