//! A counter, and the web page that shows it.

mod site;

use std::cell::RefCell;

use ic_http_certification::{HttpRequest, HttpResponse, HttpUpdateRequest, HttpUpdateResponse};
use ic_stable_structures::{DefaultMemoryImpl, StableCell};

thread_local! {
    // An upgrade wipes the heap and keeps stable memory, so the data lives there.
    static COUNT: RefCell<StableCell<u64, DefaultMemoryImpl>> =
        RefCell::new(StableCell::init(DefaultMemoryImpl::default(), 0));
}

#[ic_cdk::init]
fn init() {
    site::publish(
        "/",
        "text/html; charset=utf-8",
        include_bytes!("../site/index.html"),
    );
    site::publish(
        "/app.js",
        "text/javascript",
        include_bytes!("../site/app.js"),
    );
    site::publish(
        "/style.css",
        "text/css",
        include_bytes!("../site/style.css"),
    );
    site::publish_not_found();
    publish_count();
}

#[ic_cdk::post_upgrade]
fn post_upgrade() {
    init();
}

#[ic_cdk::query]
fn count() -> u64 {
    COUNT.with_borrow(|cell| *cell.get())
}

#[ic_cdk::update]
fn increment() -> u64 {
    let next = count() + 1;
    COUNT.with_borrow_mut(|cell| cell.set(next));
    publish_count();
    next
}

/// A query cannot certify, so whatever changes the count has to publish it again.
fn publish_count() {
    site::publish("/count", "text/plain", count().to_string().as_bytes());
}

/// The gateway sends every request here first.
#[ic_cdk::query]
fn http_request(request: HttpRequest) -> HttpResponse<'static> {
    let path = request.get_path().unwrap_or_default();
    if request.method() == "POST" && path == "/increment" {
        return HttpResponse::builder().with_upgrade(true).build();
    }
    site::respond(&path)
}

/// It comes here if `http_request` asks for an upgrade. An update's answer needs no certifying.
/// The caller is anonymous, so anyone may do what this does.
#[ic_cdk::update]
fn http_request_update(_: HttpUpdateRequest) -> HttpUpdateResponse<'static> {
    let headers = vec![("content-type".into(), "text/plain".into())];
    HttpResponse::ok(increment().to_string().into_bytes(), headers).build_update()
}

// Lets the build read the Candid interface of the methods above. Keep it last.
ic_cdk::export_candid!();
