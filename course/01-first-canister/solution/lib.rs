use candid::Principal;

#[ic_cdk::query]
fn greet(name: String) -> String {
    format!("Hello, {name}!")
}

#[ic_cdk::query]
fn whoami() -> Principal {
    ic_cdk::api::msg_caller()
}

// Publishes the Candid interface of the methods above. Keep it last.
ic_cdk::export_candid!();
