use std::cell::RefCell;

thread_local! {
    static BOOK: RefCell<Vec<String>> = RefCell::default();
}

#[ic_cdk::update]
fn sign(message: String) {
    BOOK.with_borrow_mut(|book| book.push(message));
}

#[ic_cdk::query]
fn entries() -> Vec<String> {
    BOOK.with_borrow(|book| book.clone())
}

ic_cdk::export_candid!();
